package rig_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

func (s *story) spending() {
	state := s.state()
	for _, entry := range state.Config.Budgets {
		b := state.Budgets.ByID(entry.ID)
		s.say("%s in %s: spent %s, promised %s",
			b.Path, state.Spending.Month(), state.Spending.Spent(b).Round(2), state.Spending.Promised(b).Round(2))
	}
}

// TestSpendingStaysWithinItsLimits runs priced work of every class across a month's end, and holds
// the limits to what billing posts. It leaves out what the docs give as exceptions: lowered limits,
// raised prices, outages and nodes that are out of touch.
func TestSpendingStaysWithinItsLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		c, err := clusterfile.Parse(fmt.Appendf(nil, `
policy: %s
budgets:
  - {name: a, hp_limit: 8, spending_limit: %d, children: [{name: b, hp_limit: 4, spending_limit: 10}]}
  - {name: c, hp_limit: unlimited, spending_limit: 25}
spot: {guarantees: [2m, 10m], refresh_every: 1m}
jobs: {notice: %s, max_protection: 5m}
prices:
  currency: USD
  charge_self_evictions: %t
  rates:
    - {class: spot, per_gpu_hour: 31.7}
    - {class: spot, pool: B, per_gpu_hour: 70}
    - {class: hp, per_gpu_hour: 40}
    - {class: budgeted, per_gpu_hour: 29}
    - {class: unallocated, per_gpu_hour: 11}`,
			pick(t, "policy", "ebb", "ebb", "open", "gfs", "fcfs", "easy"), pick(t, "limit", 15, 40),
			pick(t, "notice", "30s", "0s"), rapid.Bool().Draw(t, "charge")))
		w.must(err)
		_, err = w.rig.Placement.Configure(w.now, c, "ada", "")
		w.must(err)
		w.settle()
		w.advance(w.state().Spending.Renewal().Sub(w.now)-pick(t, "before the month's end", 5*time.Minute,
			20*time.Minute,
			5*time.Hour), true)
		addNodes(t)(w)

		play := func(draw func(*rapid.T) func(*world)) func(*rapid.T) {
			return func(t *rapid.T) {
				draw(t)(w)
				w.checkNextRound()
				w.settle()
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"submit": play(submit), "submit more": play(submit), "submit yet more": play(submit),
			"advance": play(advance), "advance more": play(advance), "cancel": play(cancel),
			"drain or resume": play(drainOrResume),
			"restart":         func(*rapid.T) { w.restart() },
		})
		for id := range w.state().LastJob {
			w.must(w.rig.Placement.Cancel(w.now, id+1, "ada"))
		}
		w.settle()
		w.advance(time.Minute, false)
		w.must(w.checker.AllRated())
		w.checkSpending()
	})
}

// checkSpending holds every month's postings to the limits, and this month's to placement's count.
func (w *world) checkSpending() {
	type account struct {
		budget work.BudgetID
		month  rating.Month
	}
	state, posted := w.state(), map[account]money.Micros{}
	for _, commit := range w.log {
		for _, e := range commit.Events {
			p, ok := e.(event.ChargePosted)
			if !ok {
				continue
			}
			for b := range state.Budgets.ByID(p.Budget).Lineage() {
				posted[account{b.ID, p.Month}] += p.Amount
			}
		}
	}
	for a, amount := range posted {
		if b := state.Budgets.ByID(a.budget); amount > b.SpendingLimit {
			w.t.Fatalf("budget %s is charged %s in %s, beyond its limit of %s",
				b.Path, amount, a.month, b.SpendingLimit)
		}
	}
	for _, entry := range state.Config.Budgets {
		b := state.Budgets.ByID(entry.ID)
		if charged := posted[account{b.ID, state.Spending.Month()}]; state.Spending.Spent(b) != charged ||
			state.Spending.Promised(b) != 0 {
			w.t.Fatalf("budget %s is charged %s, but has spent %s and promised %s",
				b.Path, charged, state.Spending.Spent(b), state.Spending.Promised(b))
		}
	}
}
