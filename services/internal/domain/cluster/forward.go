package cluster

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Budget is on its way to Budgets.ByID.
func (s *State) Budget(id work.BudgetID) *Budget { return s.Budgets.ByID(id) }

// BudgetAt is on its way to Budgets.ByPath.
func (s *State) BudgetAt(path string) *Budget { return s.Budgets.ByPath(path) }

// Organizations is on its way to Budgets.Organizations.
func (s *State) Organizations() []*Budget { return s.Budgets.Organizations() }

// BudgetHistory is on its way to Budgets.History.
func (s *State) BudgetHistory() config.BudgetHistory { return s.Budgets.History() }

// Queues is on its way to Queues.All.
func (s *State) Queues() []*Queue { return s.QueuesX.All() }

// QueueFor is on its way to Queues.For.
func (s *State) QueueFor(j *Job) *Queue { return s.QueuesX.For(j) }

// Batch is on its way to Batches.ByID.
func (s *State) Batch(id work.JobID) *Batch { return s.Batches.ByID(id) }

// Reservations is on its way to Claims.Reservations.
func (s *State) Reservations() []*Reservation { return s.Claims.Reservations() }

// Holds is on its way to Claims.Holds.
func (s *State) Holds() []*Job { return s.Claims.Holds() }

// Stake is on its way to Spending.Stake.
func (s *State) Stake(spec *work.Spec, pool *Pool) money.Micros { return s.Spending.Stake(spec, pool) }

// LeastStake is on its way to Spending.LeastStake.
func (s *State) LeastStake(spec *work.Spec) money.Micros { return s.Spending.LeastStake(spec) }

// Affords is on its way to Spending.Affords.
func (s *State) Affords(j *Job, pool *Pool) bool { return s.Spending.Affords(j, pool) }

// Short is on its way to Spending.Short.
func (s *State) Short(j *Job) *Budget { return s.Spending.Short(j) }

// NextPromiseEnd is on its way to Spending.NextPromiseEnd.
func (s *State) NextPromiseEnd() time.Time { return s.Spending.NextPromiseEnd() }

// Month is on its way to Spending.Month.
func (s *State) Month() rating.Month { return s.Spending.Month() }

// Renewal is on its way to Spending.Renewal.
func (s *State) Renewal() time.Time { return s.Spending.Renewal() }

// Price is on its way to Spending.Price.
func (s *State) Price(shape work.Shape, pool *Pool, at time.Time) money.Micros {
	return s.Spending.Price(shape, pool, at)
}

// Spent is on its way to Spending.Spent.
func (s *State) Spent(b *Budget) money.Micros { return s.Spending.Spent(b) }

// Promised is on its way to Spending.Promised.
func (s *State) Promised(b *Budget) money.Micros { return s.Spending.Promised(b) }

// Left is on its way to Spending.Left.
func (s *State) Left(b *Budget) money.Micros { return s.Spending.Left(b) }

// CappedBudgets is on its way to Spending.CappedBudgets.
func (s *State) CappedBudgets() []*Budget { return s.Spending.CappedBudgets() }

// RunningOn is on its way to Spending.RunningOn.
func (s *State) RunningOn(b *Budget) []*Attempt { return s.Spending.RunningOn(b) }
