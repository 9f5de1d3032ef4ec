package core

import (
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const (
	maxCredits   = 1000 // of one invoice, and on one draft
	maxReason    = 500
	maxRequestID = 128
)

// Credit corrects a closed invoice in its organization's next. Together its credits come to no
// more than it charged, and no less than nothing.
func (c *Core) Credit(now time.Time, credit invoice.Credit, requestID string) (event.CreditIssued, error) {
	corrected := c.books.Closed(credit.Corrects)
	if corrected == nil {
		return event.CreditIssued{}, refusal.NotFound.Errorf("there is no closed invoice %d", credit.Corrects)
	}
	var given money.Micros
	for _, earlier := range corrected.Credits {
		if requestID != "" && earlier.RequestID == requestID {
			return earlier, nil
		}
		given += earlier.Credit.Amount
	}
	issued := event.CreditIssued{Credit: credit, Draft: corrected.Key, RequestID: requestID}
	issued.Draft.Month = c.books.MonthFor(corrected.Key)
	draft, _ := c.books.Draft(issued.Draft)

	var err error
	switch digits := money.Digits(corrected.Currency); {
	case strings.TrimSpace(credit.Reason) == "" || len(credit.Reason) > maxReason:
		err = refusal.Invalid.Errorf("the reason has %d bytes, expected 1 to %d",
			len(strings.TrimSpace(credit.Reason)), maxReason)
	case len(requestID) > maxRequestID:
		err = refusal.Invalid.Errorf("request_id has %d bytes, expected at most %d", len(requestID), maxRequestID)
	case credit.Amount == 0:
		err = refusal.Invalid.Errorf("the amount is 0, expected one such as 12.50")
	case credit.Amount > max(0, corrected.Charged-given):
		err = refusal.Unfit.Errorf("invoice %d charged %s %s, of which %s is left to credit",
			credit.Corrects, corrected.Charged.Format(digits), corrected.Currency,
			max(0, corrected.Charged-given).Format(digits))
	case credit.Amount < -given:
		err = refusal.Unfit.Errorf("invoice %d has %s %s of credit to take back",
			credit.Corrects, given.Format(digits), corrected.Currency)
	case len(corrected.Credits) >= maxCredits || len(draft.Credits) >= maxCredits:
		err = refusal.Full.Errorf("an invoice has at most %d credits", maxCredits)
	default:
		c.emit(now, issued)
	}
	return issued, err
}

// Addressee returns the name of the organization that an invoice is for.
func (c *Core) Addressee(key invoice.Key) string { return c.books.Path(key.Organization) }
