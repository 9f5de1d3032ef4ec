package salvage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	billing "github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
)

var errUnsound = errors.New("a commit before the first that is missing is not sound")

// A replay is one pass over the damaged log.
type replay struct {
	plan   plan
	survey *Survey
	out    *chain

	checker *invariant.Checker
	state   *cluster.State // the checker's
	billing *billing.Core

	current event.Commit // that is being made
	// sureUntil is the time of the last commit before the latest loss.
	sureUntil time.Time
	// lastSure has the jobs that have had no event since some loss, and when that loss began.
	lastSure map[work.JobID]time.Time
	// blindSince is when the latest loss began of which the ledger knows nothing.
	blindSince time.Time
	wasLost    bool // the commit before
	losses     losses
}

func newReplay(p plan, survey *Survey, w io.Writer) *replay {
	checker := invariant.New()
	return &replay{
		plan: p, survey: survey, out: newChain(w), checker: checker, state: checker.State(), billing: billing.New(),
		lastSure: map[work.JobID]time.Time{}, losses: losses{jobs: map[work.JobID]*jobLoss{}},
	}
}

func (r *replay) take(c commit) (err error) {
	if c.Position < r.plan.rewriteFrom {
		return r.copy(c)
	}
	defer event.Recover(&err)
	if (c.lost() && !r.wasLost) || c.Position == r.plan.rewriteFrom {
		r.beginLoss()
	}
	if c.lost() && c.Position > r.survey.ledgerThrough {
		r.blindSince = r.sureUntil
	}
	if c.lost() && len(c.Events) > 0 {
		r.losses.fromLedger++
	}
	r.wasLost, r.current = c.lost(), r.out.next(c.Time)
	for _, e := range c.Events {
		r.salvage(e, r.plan.trusts(c.Position))
	}
	if slices.ContainsFunc(c.Events, isCharge) {
		r.charge()
	}
	return r.out.append(cmp.Or(c.entry.Commit.GetWriter(), writer), c.entry.Commit.GetEpoch(), r.current)
}

// beginLoss notes until when the unfinished jobs are known. Any of them may have ended in the lost commits.
func (r *replay) beginLoss() {
	r.sureUntil = r.out.latest
	for j := range r.state.Jobs() {
		if r.lastSure[j.ID].IsZero() {
			r.lastSure[j.ID] = r.sureUntil
		}
	}
}

func (r *replay) copy(c commit) error {
	if err := r.fold(c.Commit); err != nil {
		return fmt.Errorf("%w: %w", errUnsound, err)
	}
	return r.out.copy(c.entry, c.data)
}

func (r *replay) fold(c event.Commit) (err error) {
	defer event.Recover(&err)
	if err := r.checker.Check(c); err != nil {
		return err
	}
	return event.ApplyAll(r.billing, c.Time, c.Events)
}

// salvage keeps an event if it can, and otherwise notes what is lost with it.
func (r *replay) salvage(e event.Event, trusted bool) {
	switch e := e.(type) {
	case event.ChargePosted:
		r.noteCharge(e)
	case event.AttemptRated: // charges are worked out afresh
	case event.InvoiceClosed:
		r.closeInvoice(e, trusted)
	case event.CreditIssued:
		r.credit(e, trusted)
	case event.InvoiceNumbersSkipped:
		r.skipInvoices(e.Through)
	case event.DeliveriesRecorded, event.DeliveriesResent, event.DeliveriesDismissed, event.DestinationDisabled:
		// They name events by their places, which have changed.
	case event.ConfigApplied:
		if !trusted || r.removesBusyBudget(e.Config) || !r.keep(e) {
			r.losses.note("revision %d of the config, by %s, could not be kept", e.Revision, e.Actor)
		}
	case event.TokenRevoked, event.AccountSuspended, event.AccountRemoved:
		r.keep(e) // even from a commit that is distrusted
	default:
		if event.JobOf(e) != 0 {
			r.salvageJobEvent(e, trusted)
		} else if trusted {
			r.keep(e)
		}
	}
}

// keep adds an event to the commit that is being made, if it follows from those before it.
func (r *replay) keep(e event.Event) bool {
	if r.checker.CheckEvent(r.current, e) != nil || r.billing.Apply(r.current.Time, e) != nil {
		return false
	}
	r.current.Events = append(r.current.Events, e)
	delete(r.lastSure, event.JobOf(e))
	return true
}

func (r *replay) removesBusyBudget(next config.Config) bool {
	for _, b := range (config.Diff{Before: r.state.Config, After: next}).Removed() {
		if r.state.Busy(b.ID) {
			return true
		}
	}
	return false
}

// finish charges what is left, records the repair, and returns the report.
func (r *replay) finish(actor string) (*ebbv1.Repair, error) {
	repaired := event.LogRepaired{Actor: actor, IntactCommits: r.plan.rewriteFrom - 1, LostCommits: r.survey.Lost}
	if r.plan.rewriteFrom < r.survey.firstLost() {
		repaired.LostCommits = append([]event.Range{{First: r.plan.rewriteFrom, Last: r.plan.rewriteFrom}},
			repaired.LostCommits...)
	}
	for !r.billing.Due().IsZero() {
		r.current = r.out.next(time.Time{})
		r.charge()
		if err := r.out.append(writer, 1, r.current); err != nil {
			return nil, err
		}
	}

	r.current = r.out.next(time.Now().UTC())
	report := r.report(repaired)
	if len(repaired.LostCommits) > 0 {
		r.skipInvoices(r.survey.lastInvoice)
		highest := max(r.state.LastJob, r.survey.lastJob, r.losses.highestJob())
		repaired.SkippedJobs = append(r.losses.skipped, event.Range{
			First: uint64(r.state.LastJob) + 1, Last: uint64(skipTo(highest)),
		})
	}
	repaired.LostCommits = repaired.LostCommits[:min(len(repaired.LostCommits), maxLoggedRanges)]
	r.keep(repaired)
	if r.wasLost { // the end of the log
		for _, e := range unknownTime(r.state, r.out.latest, r.current.Time) {
			r.keep(e)
		}
	}
	report.NextJob, report.OtherLosses = uint64(r.state.LastJob)+1, r.losses.other
	if err := r.out.append(writer, 1, r.current); err != nil {
		return nil, err
	}
	_, err := r.out.out.Finish()
	return report, err
}

const maxLoggedRanges = 1000
