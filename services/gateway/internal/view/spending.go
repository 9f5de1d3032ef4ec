package view

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

// Spending returns the month's spend of the budgets whose usage the caller may see.
func (v *View) Spending(c authz.Caller, now time.Time) *ebbv1.Spending {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	s.Reach(now)
	spending := &ebbv1.Spending{
		Month:        s.Month().String(),
		RenewTime:    timestamppb.New(s.Renewal()),
		Currency:     s.Config.Prices.Currency,
		SamplePrices: s.Config.Prices.Sample,
	}
	for _, entry := range s.Config.Budgets {
		b := s.Budget(entry.ID)
		row := &ebbv1.BudgetSpending{
			Budget: b.Path, SpentMicros: int64(s.Spent(b)), PromisedMicros: int64(s.Promised(b)),
		}
		if b.SpendingLimit != config.NoSpendingLimit {
			row.LimitMicros = new(int64(b.SpendingLimit))
		}
		if (row.LimitMicros != nil || row.GetSpentMicros() > 0) && c.SeesUsageOf(authz.Owner{Budget: b.ID}, s) {
			spending.Budgets = append(spending.Budgets, row)
		}
	}
	return spending
}
