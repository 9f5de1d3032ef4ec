package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
)

// maxPerCommit keeps a long backlog of charges from passing the log's limit on a commit.
const maxPerCommit = 5000

// Due returns when there is something to charge, or the zero time.
func (c *Core) Due() time.Time {
	if len(c.ended) == 0 && c.accruing() == nil {
		return time.Time{}
	}
	return c.reached
}

// accruing returns a running attempt that has a month to be charged for, or nil.
func (c *Core) accruing() *openAttempt {
	if t, ok := c.running.Min(); ok && !t.due.After(c.reached) {
		return t
	}
	return nil
}

// Charge decides the charges that are due, or as many as a commit holds.
func (c *Core) Charge(now time.Time) {
	for len(c.ended) > 0 && len(c.decided) < maxPerCommit {
		c.settle(now, c.ended[0])
	}
	for t := c.accruing(); t != nil && len(c.decided) < maxPerCommit; t = c.accruing() {
		c.accrue(now, t)
	}
}

// accrue charges a running attempt for the months that are over, as if it had ended with them.
func (c *Core) accrue(now time.Time, t *openAttempt) {
	run, zone := t.Run, c.books.Zone()
	run.Organization, run.EndedAt = c.books.OrganizationOf(run.Budget), rating.MonthOf(c.reached, zone).Start(zone)
	charge := c.prices.Charge(run)
	for _, part := range charge.Split(run, t.charged(), zone) {
		c.post(now, t, rating.Posting{Terms: run.Terms, Tariff: charge.Tariff, Part: part})
	}
}

// settle charges an attempt that has ended for the rest of its time. A lost node's work ends at
// its last heartbeat, and a freeze is reported when it is over, so what was accrued may prove
// wrong, and is then taken back first.
func (c *Core) settle(now time.Time, t *openAttempt) {
	charge := c.prices.Charge(t.Run)
	for len(t.Standing) > 0 && (charge.Waiver != 0 || t.charged() > charge.Duration || t.overtaken()) {
		c.post(now, t, t.Standing[len(t.Standing)-1].Reversal())
	}
	parts := charge.Split(t.Run, t.charged(), c.books.Zone())
	for i, part := range parts {
		posting := rating.Posting{
			Terms: t.Run.Terms, Tariff: charge.Tariff, Part: part, Waiver: charge.Waiver,
			SelfEvicted: t.Run.SelfEvicted,
		}
		if i == len(parts)-1 {
			posting.Outcome = t.Run.Outcome
		}
		c.post(now, t, posting)
	}
	c.emit(now, event.AttemptRated{Charge: charge})
}

func (c *Core) post(now time.Time, t *openAttempt, p rating.Posting) {
	p.ID = rating.PostingID{Attempt: t.Run.Attempt, Number: t.Postings + 1}
	posted := event.ChargePosted{Posting: p}
	if p.Billable() {
		posted.InvoiceMonth = c.books.MonthFor(invoice.Key{
			Organization: p.Organization, Month: p.Month, Currency: p.Currency,
		})
	}
	c.emit(now, posted)
}
