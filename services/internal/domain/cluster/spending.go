package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Spending follows what billing will charge for the present month, without waiting for it.
type Spending struct {
	now                  time.Time
	month                rating.Month
	zone                 *time.Location
	monthStart, monthEnd time.Time
	restartedAt          time.Time // attempts that started earlier are paid in other money, and do not count
	prices               rating.History
	commitments          map[work.JobID]*commitment
	promises             *btree.BTreeG[promiseEnd] // those that have yet to run on, soonest first
	capped               []*Budget                 // with a spending limit, parents first

	budgets *Budgets
	fleet   *Fleet
}

func newSpending(budgets *Budgets, fleet *Fleet) *Spending {
	return &Spending{
		budgets:     budgets,
		fleet:       fleet,
		zone:        time.UTC,
		commitments: map[work.JobID]*commitment{},
		promises:    btree.NewBTreeGOptions(byPromise, btree.Options{NoLocks: true}),
	}
}

// A monthlySpending is a budget's money in the present month.
type monthlySpending struct {
	ended       money.Micros // its own attempts that have
	warnedLimit money.Micros // the limit that it has been said to be near, or 0
	// The rest is of the budget and all under it. Committed is what is spent or promised.
	spent, committed money.Accrual
	stoppable        int // attempts that run on, and may be evicted for a limit
}

func (s *Spending) reach(now time.Time) {
	if !now.After(s.now) {
		return
	}
	s.now = now
	s.endPromises()
	if !now.Before(s.monthEnd) {
		s.findMonth()
		s.recount()
	}
}

// findMonth reads the calendar, and starts every budget from zero if the month is another.
func (s *Spending) findMonth() {
	month := rating.MonthOf(s.now, s.zone)
	if month != s.month {
		s.clear()
	}
	s.month, s.monthStart, s.monthEnd = month, month.Start(s.zone), month.End(s.zone)
}

func (s *Spending) clear() {
	for _, b := range s.budgets.byID {
		b.monthlySpending = monthlySpending{}
	}
	for _, b := range s.budgets.retired {
		b.monthlySpending = monthlySpending{}
	}
}

// restart forgets the month's amounts, which cannot be added to those at the new prices.
func (s *Spending) restart(at time.Time) {
	s.restartedAt = at
	var unstartedJobs []*Job
	for id, c := range s.commitments {
		s.post(c, -1)
		delete(s.commitments, id)
		if c.phase == unstarted {
			unstartedJobs = append(unstartedJobs, c.job)
		}
	}
	s.clear()
	for _, j := range unstartedJobs { // they will pay the new prices
		s.commit(at, j, +1)
	}
}

// RestartedAt returns when the currency changed, or the zero time unless that was in the present month.
func (s *Spending) RestartedAt() time.Time {
	if s.restartedAt.Before(s.monthStart) {
		return time.Time{}
	}
	return s.restartedAt
}

// Month returns the one that spending is counted in.
func (s *Spending) Month() rating.Month { return s.month }

// Renewal returns when the next month begins, in the calendar's zone.
func (s *Spending) Renewal() time.Time { return s.monthEnd.In(s.zone) }

// Price returns what a GPU-hour adds to the month's spending, for an attempt that starts in a pool at a time.
func (s *Spending) Price(shape work.Shape, pool *Pool, at time.Time) money.Micros {
	if at.Before(s.restartedAt) {
		return 0
	}
	return s.prices.At(at).Price(at, shape.Class, pool.Name, shape.Guarantee())
}

// configure follows a new config, which may have moved budgets, and the month's ends with its time zone.
func (s *Spending) configure(c config.Config) {
	s.capped = nil
	for _, b := range c.Budgets {
		if b.SpendingLimit != config.NoSpendingLimit {
			s.capped = append(s.capped, s.budgets.byID[b.ID])
		}
	}
	s.zone = c.Calendar.Location()
	s.findMonth()
	s.recount()
}

func (s *Spending) recount() {
	for _, b := range s.budgets.byID {
		b.monthlySpending = monthlySpending{ended: b.ended, warnedLimit: b.warnedLimit}
	}
	for _, b := range s.budgets.byID {
		b.spend(b.ended)
	}
	for _, b := range s.budgets.retired {
		if heir := s.budgets.heir(b); heir != nil {
			heir.spend(b.ended)
		}
	}
	for _, c := range s.commitments {
		s.post(c, +1)
	}
}

// settle books the month's part of what an attempt that has ended will be charged, or with -1 takes it back.
func (s *Spending) settle(payer *Budget, run work.Run, sign money.Micros) {
	charge := s.prices.Charge(run)
	if charge.Amount == 0 || run.StartedAt.Before(s.restartedAt) {
		return
	}
	for _, part := range charge.Split(run, 0, s.zone) {
		if part.Month == s.month {
			payer.ended = payer.ended.Plus(sign * part.Amount)
			payer.spend(sign * part.Amount)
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
func (s *Spending) Spent(b *Budget) money.Micros { return b.spent.At(s.now) }

// Promised returns what their jobs may cost beyond that, before a limit could stop them.
func (s *Spending) Promised(b *Budget) money.Micros { return b.committed.At(s.now) - s.Spent(b) }

// Left returns what is neither spent nor promised of a budget's own limit.
func (s *Spending) Left(b *Budget) money.Micros {
	if b.SpendingLimit == config.NoSpendingLimit {
		return config.NoSpendingLimit
	}
	return max(0, b.SpendingLimit-b.committed.At(s.now))
}

// nearLimitPercent is the part of its limit at which a budget's managers are warned.
const nearLimitPercent = 80

// NearLimit returns the warning that a capped budget is due, unless it has had one for this month and limit.
func (s *Spending) NearLimit(b *Budget) (e event.SpendingNearedLimit, due bool) {
	e = event.SpendingNearedLimit{Budget: b.ID, Committed: b.committed.At(s.now), Limit: b.SpendingLimit}
	return e, e.Limit > 0 && e.Limit != b.warnedLimit && e.Committed >= e.Limit/100*nearLimitPercent
}

// CappedBudgets returns those that have a spending limit, parents first.
func (s *Spending) CappedBudgets() []*Budget { return s.capped }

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
func (s *Spending) RunningOn(b *Budget) (attempts []*Attempt) {
	for _, c := range s.commitments {
		if c.stoppable() && c.job.Payer.Under(b) {
			attempts = append(attempts, c.job.Attempt)
		}
	}
	slices.SortFunc(attempts, func(x, y *Attempt) int { return cmp.Compare(x.ID.Job, y.ID.Job) })
	return attempts
}
