package core

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

func (c *Core) capped() bool { return len(c.state.CappedBudgets()) > 0 }

// reach brings spending up to a time. What is left of a limit decides what is demand.
func (c *Core) reach(now time.Time) {
	c.now = now
	if c.state.Reach(now); c.capped() {
		c.forgetDemand()
	}
}

// keepToLimits evicts the attempts that run on under a budget whose money is all spent or promised.
// Children go first, since what that frees may leave their parents enough.
func (c *Core) keepToLimits() {
	for _, b := range slices.Backward(c.state.CappedBudgets()) {
		if !reached(c.now, b.RunsOutAt()) {
			continue
		}
		reason := fmt.Sprintf("evicted as budget %s has reached its spending_limit of %s", b.Path, c.state.Config.Prices.Format(b.SpendingLimit))
		for _, a := range c.state.RunningOn(b) {
			if !c.commitFull() {
				c.emit(c.eviction(a, work.BySpendingLimit, reason))
			}
		}
	}
}

// nextLimitCheck returns when a limit runs out, or may begin to run out sooner.
func (c *Core) nextLimitCheck() (next time.Time) {
	if c.capped() {
		next = c.state.NextPromiseEnd()
	}
	for _, b := range c.state.CappedBudgets() {
		next = unit.Earlier(next, b.RunsOutAt())
	}
	return next
}

// nextRelief returns when time alone may make a job affordable.
func (c *Core) nextRelief() time.Time {
	if !c.capped() {
		return time.Time{}
	}
	return unit.Earlier(c.state.Renewal().UTC(), c.state.Config.Prices.NextChange(c.now))
}

// affordableWorkers returns the most workers that the spending limits leave a job in a pool.
func (c *Core) affordableWorkers(j *cluster.Job, pool *cluster.Pool) int {
	if !j.Payer.Capped() {
		return j.MaxWorkers
	}
	left := cluster.Unbounded
	for b := range j.Payer.Lineage() {
		left = min(left, c.state.Left(b))
	}
	spec := j.Spec
	return sort.Search(j.MaxWorkers, func(workers int) bool {
		spec.Workers = workers + 1
		return c.state.Stake(&spec, pool) > left
	})
}

// explainShortfall says why a budget cannot pay for a job, and when it can at the latest.
func (c *Core) explainShortfall(j *cluster.Job, b *cluster.Budget) (string, why.Start) {
	if err := contract.CheckStake(c.state, j.Payer, &j.Spec); err != nil {
		return err.Error(), why.Start{}
	}
	prices, renewal := c.state.Config.Prices, c.state.Renewal()
	reason := fmt.Sprintf("it needs %s to start, but budget %s has spent %s and promised %s of its spending_limit of %s, which renews on %s",
		prices.Format(c.state.LeastStake(&j.Spec)), b.Path, c.state.Spent(b).Rounded(prices.Currency), c.state.Promised(b).Rounded(prices.Currency),
		b.SpendingLimit.Rounded(prices.Currency), renewal.Format("2006-01-02 at 15:04 MST"))
	return reason, why.Start{At: renewal.UTC(), Basis: why.ByRenewal}
}
