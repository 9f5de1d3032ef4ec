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
			"an hp job needs a time limit under the spending_limit of budget %s, "+
				"because it has a price and is never evicted",
			b.Path)
	}
	return refusal.Unfit.Errorf(
		"the job could cost %s (%s for %s, plus its notice period), but the spending_limit of budget %s is %s a "+
			"month; ask for less, or have the limit raised",
		s.Config.Prices.Format(stake), spec.GPUs().WithUnit(), unit.FormatDuration(promise), b.Path,
		b.SpendingLimit.Rounded(s.Config.Prices.Currency))
}
