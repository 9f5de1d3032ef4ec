package core

import (
	"cmp"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const (
	maxCredits   = 1000 // of one invoice, and on one draft
	maxReason    = 500
	maxRequestID = 128
)

// A CreditOrder asks for an invoice or a draft to be corrected.
type CreditOrder struct {
	Invoice                  invoice.Key
	Amount                   money.Micros // 0 for all that is left of the Charge
	Reason, Actor, RequestID string
	Charge                   rating.PostingID // zero unless it is for one charge
	ChargeAmount             money.Micros
}

// Credit takes an amount off a draft, or corrects a closed invoice in its organization's next. Together the credits of
// an invoice, and those of one charge, come to no more than it charged, and no less than nothing.
func (c *Core) Credit(now time.Time, order CreditOrder) (event.CreditIssued, error) {
	corrected, number := c.books.Correctable(order.Invoice)
	if corrected == nil {
		return event.CreditIssued{}, refusal.NotFound.Errorf("there is no such invoice")
	}
	whole := creditLimit{of: number.Describe(), currency: corrected.Currency, charged: corrected.Charged}
	part := creditLimit{of: "charge " + order.Charge.String(), currency: corrected.Currency, charged: order.ChargeAmount}
	for _, earlier := range corrected.Credits {
		if order.RequestID != "" && earlier.RequestID == order.RequestID {
			return earlier, nil
		}
		whole.given += earlier.Credit.Amount
		if earlier.Charge == order.Charge {
			part.given += earlier.Credit.Amount
		}
	}
	limits := []creditLimit{whole}
	if order.Charge != (rating.PostingID{}) {
		limits = []creditLimit{part, whole}
		order.Amount = cmp.Or(order.Amount, min(part.left(), whole.left()))
		if order.Amount == 0 {
			return event.CreditIssued{}, refusal.Unfit.Errorf("nothing is left to credit of %s", part.of)
		}
	}
	issued := event.CreditIssued{
		Credit: invoice.Credit{Corrects: number, Amount: order.Amount, Reason: order.Reason, Actor: order.Actor},
		Draft:  corrected.Key, RequestID: order.RequestID, Charge: order.Charge,
	}
	issued.Draft.Month = c.books.MonthFor(corrected.Key)
	err := order.check()
	for _, limit := range limits {
		err = cmp.Or(err, limit.check(order.Amount))
	}
	if draft, _ := c.books.Draft(issued.Draft); len(corrected.Credits) >= maxCredits || len(draft.Credits) >= maxCredits {
		err = cmp.Or(err, refusal.Full.Errorf("an invoice has at most %d credits", maxCredits))
	}
	if err == nil {
		c.emit(now, issued)
	}
	return issued, err
}

func (o CreditOrder) check() error {
	switch {
	case strings.TrimSpace(o.Reason) == "" || len(o.Reason) > maxReason:
		return refusal.Invalid.Errorf("the reason has %d bytes, expected 1 to %d",
			len(strings.TrimSpace(o.Reason)), maxReason)
	case len(o.RequestID) > maxRequestID:
		return refusal.Invalid.Errorf("request_id has %d bytes, expected at most %d", len(o.RequestID), maxRequestID)
	case o.Amount == 0:
		return refusal.Invalid.Errorf("the amount is 0, expected one such as 12.50")
	}
	return nil
}

// A creditLimit is what an invoice or a charge came to, and how much of that has been credited.
type creditLimit struct {
	of, currency   string
	charged, given money.Micros
}

func (l creditLimit) left() money.Micros { return max(0, l.charged-l.given) }

func (l creditLimit) check(amount money.Micros) error {
	switch digits := money.Digits(l.currency); {
	case amount > l.left():
		return refusal.Unfit.Errorf("%s charged %s %s, of which %s is left to credit",
			l.of, l.charged.Format(digits), l.currency, l.left().Format(digits))
	case amount < -l.given:
		return refusal.Unfit.Errorf("%s has %s %s of credit to take back", l.of, l.given.Format(digits), l.currency)
	}
	return nil
}

// Addressee returns the name of the organization that an invoice is for.
func (c *Core) Addressee(key invoice.Key) string { return c.books.Path(key.Organization) }
