package attempts

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// KeepToLimits evicts the attempts that run on under a budget whose money is all spent or promised.
// It also records the budgets that are near their limits. Children go first, since what that frees may
// leave their parents enough.
func (t *Tracker) KeepToLimits() {
	for _, b := range slices.Backward(t.State.Spending.CappedBudgets()) {
		if warning, due := t.State.Spending.NearLimit(b); due && !t.CommitFull() {
			t.Emit(warning)
		}
		if !t.Reached(b.RunsOutAt()) {
			continue
		}
		reason := fmt.Sprintf("evicted as budget %s has reached its spending_limit of %s",
			b.Path, t.State.Config.Prices.Format(b.SpendingLimit))
		for _, a := range t.State.Spending.RunningOn(b) {
			if !t.CommitFull() {
				t.Emit(Eviction(t.Now, a, work.BySpendingLimit, reason))
			}
		}
	}
}

// NextLimitCheck returns when a limit runs out, or may begin to run out sooner.
func (t *Tracker) NextLimitCheck() (next time.Time) {
	if len(t.State.Spending.CappedBudgets()) > 0 {
		next = t.State.Spending.NextPromiseEnd()
	}
	for _, b := range t.State.Spending.CappedBudgets() {
		next = unit.Earlier(next, b.RunsOutAt())
	}
	return next
}
