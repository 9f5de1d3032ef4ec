package show

import (
	"fmt"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func ofBilling(e event.Event) string {
	switch e := e.(type) {
	case event.AttemptRated:
		if e.Waiver != 0 {
			return fmt.Sprintf("attempt %s: free, %s", e.Attempt, Word(ebbv1.Waiver(e.Waiver)))
		}
		return fmt.Sprintf("attempt %s: %s", e.Attempt, amount(int64(e.Amount), e.Currency, e.Sample))
	case event.ChargePosted:
		cost := amount(int64(e.Amount), e.Currency, e.Sample)
		switch {
		case e.Reverses != 0:
			return fmt.Sprintf("charge %s: %s, reversing charge %s.%d", e.ID, cost, e.ID.Attempt, e.Reverses)
		case e.Waiver != 0:
			cost = "free, " + Word(ebbv1.Waiver(e.Waiver))
		}
		return fmt.Sprintf("charge %s: %s for %s in %s: %s",
			e.ID, e.GPUs.WithUnit(), unit.FormatDuration(e.Duration), e.Month, cost)
	case event.InvoiceClosed:
		i := e.Invoice
		return fmt.Sprintf("invoice %d, to %s for %s: %s %s, by %s",
			i.Number, i.Name, i.Month, i.Total.Format(i.Digits), i.Currency, e.Actor)
	case event.CreditIssued:
		c := e.Credit
		return fmt.Sprintf("%s: %s %s, taken off in %s, by %s: %s",
			c.Corrects.Describe(), c.Amount, e.Draft.Currency, e.Draft.Month, c.Actor, c.Reason)
	}
	return ""
}
