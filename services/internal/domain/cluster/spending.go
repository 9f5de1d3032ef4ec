package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// spending follows what billing will charge for the present month, without waiting for it.
type spending struct {
	now                  time.Time
	month                rating.Month
	zone                 *time.Location
	monthStart, monthEnd time.Time
	prices               rating.History
	commitments          map[work.JobID]*commitment
	promises             *btree.BTreeG[*commitment] // those that have yet to run on, soonest first
	capped               []*Budget                  // with a spending limit, parents first
}

func newSpending() spending {
	return spending{
		zone:        time.UTC,
		commitments: map[work.JobID]*commitment{},
		promises:    btree.NewBTreeGOptions(byPromise, btree.Options{NoLocks: true}),
	}
}

// A monthlySpending is a budget's money in the present month.
type monthlySpending struct {
	ended money.Micros // its own attempts that have
	// The rest is of the budget and all under it. Committed is what is spent or promised.
	spent, committed money.Accrual
	stoppable        int // attempts that run on, and may be evicted for a limit
}

// Reach lets time pass with no event, as money is spent by the second. It never goes back.
func (s *State) Reach(now time.Time) {
	if !now.After(s.now) {
		return
	}
	s.now = now
	s.endPromises()
	if !now.Before(s.monthEnd) {
		s.findMonth()
		s.recountPurses()
	}
}

// findMonth reads the calendar, and empties the purses if the month is another.
func (s *State) findMonth() {
	month := rating.MonthOf(s.now, s.zone)
	if month != s.month {
		for _, b := range s.budgets {
			b.ended = 0
		}
		for _, b := range s.retired {
			b.ended = 0
		}
	}
	s.month, s.monthStart, s.monthEnd = month, month.Start(s.zone), month.End(s.zone)
}

// Now returns the latest time that the state has reached. Amounts are as of then.
func (s *State) Now() time.Time { return s.now }

// Month returns the one that spending is counted in.
func (s *State) Month() rating.Month { return s.month }

// Renewal returns when the next month begins, in the calendar's zone.
func (s *State) Renewal() time.Time { return s.monthEnd.In(s.zone) }

// Price returns what a GPU-hour costs an attempt that starts in a pool at a time.
func (s *State) Price(shape work.Shape, pool *Pool, at time.Time) money.Micros {
	return s.prices.At(at).Price(at, shape.Class, pool.Name, shape.Guarantee())
}

// rearrangeSpending follows a new config, which may have moved budgets, and the month's ends with its time zone.
func (s *State) rearrangeSpending() {
	s.capped = nil
	for _, b := range s.Config.Budgets {
		if b.SpendingLimit != config.NoSpendingLimit {
			s.capped = append(s.capped, s.budgets[b.ID])
		}
	}
	s.zone = s.Config.Calendar.Location()
	s.findMonth()
	s.recountPurses()
	s.regroupQueues()
}

func (s *State) recountPurses() {
	for _, b := range s.budgets {
		b.monthlySpending = monthlySpending{ended: b.ended}
	}
	for _, b := range s.budgets {
		b.spend(b.ended)
	}
	for _, b := range s.retired {
		if heir := s.heir(b); heir != nil {
			heir.spend(b.ended)
		}
	}
	for _, c := range s.commitments {
		s.post(c, +1)
	}
}

// settle books the month's part of what an attempt that has ended will be charged.
func (s *State) settle(payer *Budget, run work.Run) {
	charge := s.prices.Charge(run)
	if charge.Amount == 0 {
		return
	}
	for _, part := range charge.Split(run, 0, s.zone) {
		if part.Month == s.month {
			payer.ended = payer.ended.Plus(part.Amount)
			payer.spend(part.Amount)
		}
	}
}

func (b *Budget) spend(amount money.Micros) {
	if amount == 0 {
		return
	}
	for at := range b.Lineage() {
		at.spent.Add(amount)
		at.committed.Add(amount)
	}
}

// Spent returns what a budget and those under it have cost in the month so far.
func (s *State) Spent(b *Budget) money.Micros { return b.spent.At(s.now) }

// Promised returns what their jobs may cost beyond that, before a limit could stop them.
func (s *State) Promised(b *Budget) money.Micros { return b.committed.At(s.now) - s.Spent(b) }

// Left returns what is neither spent nor promised of a budget's own limit.
func (s *State) Left(b *Budget) money.Micros {
	if b.SpendingLimit == config.NoSpendingLimit {
		return config.NoSpendingLimit
	}
	return max(0, b.SpendingLimit-b.committed.At(s.now))
}

// CappedBudgets returns those that have a spending limit, parents first.
func (s *State) CappedBudgets() []*Budget { return s.capped }

// Capped reports whether the budget or an ancestor has a spending limit.
func (b *Budget) Capped() bool {
	for at := range b.Lineage() {
		if at.SpendingLimit != config.NoSpendingLimit {
			return true
		}
	}
	return false
}

// RunsOutAt returns when the attempts that run on under a capped budget must be given notice, if
// no others join them. It is the zero time if there are none.
func (b *Budget) RunsOutAt() time.Time {
	if b.stoppable == 0 {
		return time.Time{}
	}
	return b.committed.Reaches(b.SpendingLimit)
}

// RunningOn returns the priced attempts under a budget that are past their promise, by job.
// It leaves out hp, and those that have been told to stop.
func (s *State) RunningOn(b *Budget) (attempts []*Attempt) {
	for _, c := range s.commitments {
		if c.stoppable() && c.job.Payer.Under(b) {
			attempts = append(attempts, c.job.Attempt)
		}
	}
	slices.SortFunc(attempts, func(x, y *Attempt) int { return cmp.Compare(x.ID.Job, y.ID.Job) })
	return attempts
}
