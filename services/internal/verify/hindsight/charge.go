package hindsight

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
)

// A bill is what has been told of the subject's charges.
type bill struct {
	parts int
	// drafts has the charges on each invoice that has yet to be closed.
	drafts map[invoice.Key][]rating.PostingID
	closed map[invoice.Number]bool
}

// noteBilling tells of every part of an attempt's charge, since one is only understood beside the
// others. An invoice is named, but its totals are for those who may read it.
func (t *teller) noteBilling(e event.Event) {
	switch e := e.(type) {
	case event.ChargePosted:
		if t.subject.covers(e.ID.Attempt) && !t.hiddenAttempts[e.ID.Attempt] {
			t.bill.parts = e.ID.Number
			t.tell(posted(e.Posting), t.invoicing(e))
		}
	case event.AttemptRated:
		if t.subject.covers(e.Attempt) && !t.hiddenAttempts[e.Attempt] {
			t.tell(rated(e.Charge))
		}
	case event.InvoiceClosed:
		if charges := t.bill.drafts[e.Invoice.Key]; charges != nil {
			t.bill.closed[e.Invoice.Number] = true
			t.tell(fmt.Sprintf("The invoice of %s for %s was closed by %s as number %d, with %s.",
				e.Invoice.Name, e.Invoice.Month, e.Actor, e.Invoice.Number,
				list(codec.Each(charges, func(id rating.PostingID) string { return "charge " + id.String() }))))
			delete(t.bill.drafts, e.Invoice.Key)
		}
	case event.CreditIssued:
		switch {
		case e.Charge != (rating.PostingID{}):
			if t.subject.covers(e.Charge.Attempt) && !t.hiddenAttempts[e.Charge.Attempt] {
				t.tell(fmt.Sprintf("Charge %s was credited %s %s by %s, in the invoice for %s.",
					e.Charge, e.Credit.Amount, e.Draft.Currency, e.Credit.Actor, e.Draft.Month))
			}
		case t.bill.closed[e.Credit.Corrects]:
			t.tell(fmt.Sprintf("Invoice %d was corrected by a credit, in the invoice for %s.",
				e.Credit.Corrects, e.Draft.Month))
		}
	}
}

func posted(p rating.Posting) string {
	in := func(amount money.Micros) string { return amount.String() + " " + p.Currency }
	use := fmt.Sprintf("%s of %s in %s", seconds(p.Duration.Abs()), p.GPUs.WithUnit(), p.Month)
	switch {
	case p.Reverses != 0:
		return fmt.Sprintf(
			"Charge %s is %s: it reverses charge %s.%d for %s, because the attempt turned out not to have "+
				"used that time.", p.ID,
			in(p.Amount), p.ID.Attempt, p.Reverses, use)
	case p.PerGPUHour == 0 || p.Waiver == rating.NeverRan:
		return fmt.Sprintf("Charge %s is zero, for %s.", p.ID, use)
	case p.Waiver != 0:
		return fmt.Sprintf("Charge %s is waived: it would have been %s, for %s at %s a GPU-hour.",
			p.ID, in(p.Forgone), use, in(p.PerGPUHour))
	}
	return fmt.Sprintf("Charge %s is %s, for %s at %s a GPU-hour.", p.ID, in(p.Amount), use, in(p.PerGPUHour))
}

func (t *teller) invoicing(e event.ChargePosted) (text string) {
	if e.SelfEvicted {
		text = "The attempt was evicted by an hp job of its own organization. "
	}
	switch {
	case e.Sample && e.PerGPUHour > 0:
		return text + "It is not invoiced, because the price is only a sample."
	case e.InvoiceMonth == 0:
		return text + "It is not invoiced."
	}
	if key := (invoice.Key{Organization: e.Organization, Month: e.InvoiceMonth, Currency: e.Currency}); t.subject.Charge == 0 || t.subject.Charge == e.ID.Number {
		t.bill.drafts[key] = append(t.bill.drafts[key], e.ID)
	}
	return text + fmt.Sprintf("It went on the draft invoice of %s for %s.", t.path(e.Organization), e.InvoiceMonth)
}

func rated(c rating.Charge) string {
	sum := seconds(c.Duration) + " at the price in force when it started"
	currency := c.Currency
	if c.Sample {
		currency += " (sample price)"
	}
	switch {
	case c.Waiver == rating.NeverRan:
		return fmt.Sprintf("Attempt %s is free, because it never ran.", c.Attempt)
	case c.PerGPUHour == 0:
		return fmt.Sprintf("Attempt %s is free, because no price applied to it.", c.Attempt)
	case c.Waiver == rating.SuspectNode:
		return fmt.Sprintf("Attempt %s is free, because it failed on a suspect node; it would have cost %s %s, for %s.",
			c.Attempt, c.Forgone, currency, sum)
	case c.Waiver == rating.GuaranteeBroken:
		return fmt.Sprintf("Attempt %s is free, because its guarantee was broken; it would have cost %s %s, for %s.",
			c.Attempt, c.Forgone, currency, sum)
	}
	return fmt.Sprintf("Attempt %s costs %s %s in all, for %s.", c.Attempt, c.Amount, currency, sum)
}

func seconds(d time.Duration) string {
	if d == time.Second {
		return "1 second"
	}
	return fmt.Sprintf("%d seconds", d/time.Second)
}
