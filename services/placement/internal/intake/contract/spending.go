package contract

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// CheckStake refuses a job that some spending limit could not pay for, even in a month with
// nothing else in it.
func CheckStake(s *cluster.State, payer *cluster.Budget, spec *work.Spec) error {
	if !payer.Capped() {
		return nil
	}
	stake := s.Spending.LeastStake(spec)
	b := payer.Outgrown(stake)
	if b == nil {
		return nil
	}
	promise, ends := cluster.Promise(spec)
	if !ends {
		return refusal.Unfit.Errorf(
			"hp work has a price and is never evicted, so under the spending_limit of budget %s it needs a time limit",
			b.Path)
	}
	return refusal.Unfit.Errorf(
		"the job would be promised %s, for %s GPUs for %s and its notice, but the spending_limit of budget %s is %s a month; ask for less, or have the limit raised",
		s.Config.Prices.Format(stake), spec.GPUs(), unit.FormatDuration(promise), b.Path,
		b.SpendingLimit.Rounded(s.Config.Prices.Currency))
}
