package invariant

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
)

func (a *accounts) invoiceMonth(p rating.Posting) rating.Month {
	if p.Sample || p.PerGPUHour == 0 {
		return 0
	}
	return a.books.MonthFor(invoice.Key{Organization: p.Organization, Month: p.Month, Currency: p.Currency})
}

// checkInvoice goes by the invoice's own decimals, since a currency's may change.
func (a *accounts) checkInvoice(at time.Time, closed invoice.Invoice) error {
	switch draft, ok := a.books.Draft(closed.Key); {
	case !ok:
		return fmt.Errorf("invoice %d closes no draft", closed.Number)
	case at.Before(draft.End) || !closed.ClosedAt.Equal(at):
		return fmt.Errorf("invoice %d is misdated, or closed before the end of %s", closed.Number, closed.Month)
	case !slices.Equal(closed.Lines, draft.Lines) || !slices.Equal(closed.Credits, draft.Credits) ||
		closed.Name != draft.Name:
		return fmt.Errorf("invoice %d does not list the charges and credits that were posted to it", closed.Number)
	case closed.Charged != draft.Charged || closed.Credited != draft.Credited ||
		closed.Total != (draft.Charged-draft.Credited).Round(closed.Digits):
		return fmt.Errorf("invoice %d comes to %s, but its charges are %s and its credits %s",
			closed.Number, closed.Total, draft.Charged, draft.Credited)
	}
	return nil
}

func (a *accounts) checkCredit(e event.CreditIssued) error {
	corrected := a.books.Closed(e.Credit.Corrects)
	if e.Credit.Corrects == 0 {
		corrected, _ = a.books.Correctable(e.Draft)
	}
	if corrected == nil {
		return errors.New("a credit corrects an invoice that does not exist")
	}
	given := e.Credit.Amount
	for _, earlier := range corrected.Credits {
		if e.RequestID != "" && earlier.RequestID == e.RequestID {
			return fmt.Errorf("a credit for invoice %d repeats the request %q", e.Credit.Corrects, e.RequestID)
		}
		given += earlier.Credit.Amount
	}
	switch {
	case e.Draft.Organization != corrected.Organization || e.Draft.Currency != corrected.Currency:
		return fmt.Errorf("a credit for invoice %d goes to another payer", e.Credit.Corrects)
	case given < 0 || (given > corrected.Charged && e.Credit.Amount > 0): // a draft's charges may since have been reversed
		return fmt.Errorf("invoice %d charged %s, but is credited %s", e.Credit.Corrects, corrected.Charged, given)
	}
	return nil
}
