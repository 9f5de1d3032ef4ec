package salvage

import (
	"math"

	billing "github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
)

func isCharge(e event.Event) bool {
	_, ok := e.(event.ChargePosted)
	return ok
}

// noteCharge counts what the original log charged, to compare it with what the repaired one does.
func (r *replay) noteCharge(e event.ChargePosted) {
	id := e.ID.Attempt
	j := r.state.Job(id.Job)
	if j != nil && j.Attempt != nil && j.Attempt.ID == id && e.Outcome != 0 {
		r.endByCharge(j, e.Posting)
	}
	loss := r.losses.job(id.Job)
	loss.user, loss.currency, loss.uncharged = e.User, e.Currency, loss.uncharged+e.Amount
	loss.lost = loss.lost || r.state.GivenUpTo(id.Job) != id.Job || r.losses.wasSkipped(id.Job)
}

// charge posts the charges that are due, or as many as a commit holds.
func (r *replay) charge() {
	r.billing.Charge(r.current.Time)
	r.adoptBilling()
}

// adoptBilling adds what billing has decided to the commit. A fault in it shows when the log is verified.
func (r *replay) adoptBilling() {
	for _, e := range r.billing.Take() {
		_ = r.checker.CheckEvent(r.current, e)
		r.current.Events = append(r.current.Events, e)
		if posted, ok := e.(event.ChargePosted); ok {
			r.losses.job(posted.ID.Attempt.Job).uncharged -= posted.Amount
		}
	}
}

// closeInvoice closes an invoice under its old number only if it comes to its old total. Otherwise
// its draft stays open, and the number is never given again.
func (r *replay) closeInvoice(e event.InvoiceClosed, trusted bool) {
	original := e.Invoice
	for !r.billing.Due().IsZero() {
		r.charge()
	}
	r.skipInvoices(original.Number - 1)
	draft, open := r.billing.Books().Draft(original.Key)
	draft.Number, draft.ClosedAt = original.Number, r.current.Time
	if trusted && open && draft.Total == original.Total && r.keep(event.InvoiceClosed{Invoice: draft, Actor: e.Actor}) {
		return
	}
	r.keep(event.InvoiceNumbersSkipped{Through: original.Number})
	r.losses.note("invoice %d, of %s for %s, came to %s; its draft is open again, and comes to %s",
		original.Number, r.billing.Books().Path(original.Organization), original.Month,
		format(original.Total, original.Currency), format(draft.Total, original.Currency))
}

func (r *replay) skipInvoices(through invoice.Number) {
	if next := r.billing.Books().NextNumber(); next <= through &&
		r.keep(event.InvoiceNumbersSkipped{Through: through}) {
		r.losses.note("the invoices numbered %d to %d are lost; their drafts are open again", next, through)
	}
}

func (r *replay) credit(e event.CreditIssued, trusted bool) {
	order := billing.CreditOrder{
		Invoice: e.Draft, Amount: e.Credit.Amount, Reason: e.Credit.Reason, Actor: e.Credit.Actor, RequestID: e.RequestID,
		Charge: e.Charge, ChargeAmount: math.MaxInt64, // it was checked against its charge when it was issued
	}
	closed := r.billing.Books().Closed(e.Credit.Corrects)
	if closed != nil {
		order.Invoice = closed.Key
	}
	if trusted && (closed != nil || e.Credit.Corrects == 0) {
		if _, err := r.billing.Credit(r.current.Time, order); err == nil {
			r.adoptBilling()
			return
		}
	}
	r.losses.note("a credit of %s for %s, by %s, is lost",
		format(e.Credit.Amount, e.Draft.Currency), e.Credit.Corrects.Describe(), e.Credit.Actor)
}

func format(amount money.Micros, currency string) string {
	return amount.Rounded(currency) + " " + currency
}
