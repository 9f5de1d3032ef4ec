package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A CloseOrder selects the drafts to close.
type CloseOrder struct {
	Month        rating.Month // 0 for all that the log has passed
	Organization string       // empty for all
	Actor        string
	// Before is the present by a trusted clock. The log's time may be ahead of it, and must not end a month.
	Before time.Time
}

// A Closing is what an order came to.
type Closing struct {
	Invoices []invoice.Invoice
	// Unsettled counts the attempts that have yet to be charged for a month that is closed.
	Unsettled int
	// More says that one commit could not hold it all, and that the order should be given again.
	More bool
}

// Close numbers drafts and fixes them for good, after the charges that are due.
func (c *Core) Close(now time.Time, order CloseOrder) (Closing, error) {
	c.Charge(now)
	if !c.Due().IsZero() || slices.ContainsFunc(c.decided, closes) {
		return Closing{More: true}, nil
	}
	keys, err := c.closable(order)
	if err != nil {
		return Closing{}, err
	}
	var closing Closing
	for rows := 0; len(keys) > 0; keys = keys[1:] {
		closed, _ := c.books.Draft(keys[0])
		rows += 1 + len(closed.Lines) + len(closed.Credits)
		if rows > books.MaxLines && len(closing.Invoices) > 0 {
			closing.More = true
			break
		}
		closed.Number, closed.ClosedAt = c.books.NextNumber(), now
		c.emit(now, event.InvoiceClosed{Invoice: closed, Actor: order.Actor})
		closing.Invoices = append(closing.Invoices, closed)
	}
	closing.Unsettled = c.unsettled(order)
	return closing, nil
}

func closes(e event.Event) bool {
	_, closed := e.(event.InvoiceClosed)
	return closed
}

func (c *Core) closable(order CloseOrder) ([]invoice.Key, error) {
	zone := c.books.Zone()
	reached := unit.Earlier(c.reached, order.Before)
	passed := rating.MonthOf(reached, zone) - 1
	if order.Month > passed {
		return nil, refusal.Unfit.Errorf(
			"%s ends at %s (%s), and the log has only reached %s; close it once it has passed that",
			order.Month, order.Month.End(zone).In(zone).Format(time.DateTime), zone,
			reached.In(zone).Format(time.DateTime))
	}
	keys := slices.DeleteFunc(c.books.Drafts(), func(key invoice.Key) bool {
		return key.Month > cmp.Or(order.Month, passed) || !c.selects(order, key)
	})
	if len(keys) > 0 && keys[0].Month < order.Month {
		return nil, refusal.Unfit.Errorf("%s still has a draft for %s; months are closed in order",
			c.books.Path(keys[0].Organization), keys[0].Month)
	}
	return keys, nil
}

func (c *Core) selects(order CloseOrder, key invoice.Key) bool {
	return order.Organization == "" || c.books.Path(key.Organization) == order.Organization
}

func (c *Core) unsettled(order CloseOrder) (attempts int) {
	for _, t := range c.open {
		tariff := c.prices.Charge(t.Run).Tariff
		key := invoice.Key{
			Organization: c.books.OrganizationOf(t.Run.Budget), Month: c.uncharged(t), Currency: tariff.Currency,
		}
		if tariff.Billable() && c.selects(order, key) && c.books.MonthFor(key) != key.Month {
			attempts++
		}
	}
	return attempts
}
