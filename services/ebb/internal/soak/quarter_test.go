package soak_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

const (
	attempts      = 100_000
	organizations = 5
	tick          = 2 * time.Hour // between placement's commits
)

var (
	berlin  = must(time.LoadLocation("Europe/Berlin"))
	opening = time.Date(2025, 1, 1, 0, 0, 0, 0, berlin)
	closing = time.Date(2025, 4, 1, 0, 0, 0, 0, berlin)
	// The first price list is replaced at repriced, and the second has a rate that begins at raised.
	repriced = time.Date(2025, 2, 10, 0, 0, 0, 0, berlin)
	raised   = time.Date(2025, 3, 5, 0, 0, 0, 0, berlin)
)

const (
	firstPrices = `{currency: EUR, rates: [
		{class: spot, per_gpu_hour: 0.333333}, {class: spot, guarantee: 4h, per_gpu_hour: 0.777777}, {class: hp, pool: H100, per_gpu_hour: 2.000001}]}`
	secondPrices = `{currency: EUR, charge_self_evictions: true, rates: [
		{class: spot, per_gpu_hour: 0.41}, {class: spot, from: 2025-03-05, per_gpu_hour: 0.123457}, {class: hp, per_gpu_hour: 1.99}]}`
)

// price says the same as those lists, without Ebb's help.
func price(r work.Run) int64 {
	switch early := r.StartedAt.Before(repriced); {
	case r.Class == work.HP && !early:
		return 1_990_000
	case r.Class == work.HP && r.Pool == "H100":
		return 2_000_001
	case r.Class != work.Spot:
		return 0
	case early && r.Guarantee == 4*time.Hour:
		return 777_777
	case early:
		return 333_333
	case r.StartedAt.Before(raised):
		return 410_000
	}
	return 123_457
}

// A use is one organization's in one month.
type use struct {
	Organization work.BudgetID
	Month        string
}

type cost struct{ Charged, Forgone int64 }

// owed adds up what the runs should cost, in rational numbers, and without Ebb's rating.
func owed(runs []work.Run) map[use]cost {
	sums := map[use]cost{}
	for _, r := range runs {
		if r.StartedAt.IsZero() || price(r) == 0 {
			continue
		}
		until, waived := r.EndedAt, false
		if !r.NoticeAt.IsZero() {
			until = r.NoticeAt
			waived = until.Sub(r.StartedAt) < r.Guarantee && (!r.SelfEvicted || r.StartedAt.Before(repriced))
		}
		var before int64
		year, month, _ := r.StartedAt.In(berlin).Date()
		for end := r.StartedAt; end.Before(until); month++ {
			end = time.Date(year, month+1, 1, 0, 0, 0, 0, berlin)
			seconds := int64((min(end.Sub(r.StartedAt), until.Sub(r.StartedAt)) + time.Second - 1) / time.Second)
			exact := new(big.Rat).Mul(big.NewRat(price(r), 3600), big.NewRat(int64(r.GPUs)*seconds, 1000))
			exact.Add(exact, big.NewRat(1, 2))
			soFar := new(big.Int).Quo(exact.Num(), exact.Denom()).Int64()

			key := use{r.Organization, fmt.Sprintf("%d-%02d", year, month)}
			sum := sums[key]
			if waived {
				sum.Forgone += soFar - before
			} else {
				sum.Charged += soFar - before
			}
			sums[key], before = sum, soFar
		}
	}
	return sums
}

// drawRuns returns a quarter's attempts. A tenth of them start within hours of a month's end.
func drawRuns(random *rand.Rand) []work.Run {
	within := func(d time.Duration) time.Duration { return time.Duration(1 + random.Int64N(int64(d))) }
	runs := make([]work.Run, attempts)
	for i := range runs {
		r := work.Run{Attempt: work.AttemptID{Job: work.JobID(i + 1), Number: 1}, Outcome: work.Succeeded}
		r.Organization = work.BudgetID(1 + random.IntN(organizations))
		r.Budget, r.User, r.Pool = r.Organization, fmt.Sprint("user", random.IntN(40)),
			[]work.Pool{"A100", "H100"}[random.IntN(2)]
		r.GPUs = []unit.GPUs{130, 500, unit.GPU, 8 * unit.GPU, 64 * unit.GPU}[random.IntN(5)]
		r.Class = []work.Class{work.Spot, work.Spot, work.HP, work.Budgeted}[random.IntN(4)]
		if r.Class == work.Spot {
			r.Guarantee = time.Hour << random.IntN(3)
		}
		r.PlacedAt = opening.Add(within(closing.Sub(opening) - unit.Day))
		if i%10 == 0 {
			r.PlacedAt = opening.AddDate(0, 1+random.IntN(2), 0).Add(-within(6 * time.Hour))
		}
		r.StartedAt = r.PlacedAt.Add(within(time.Minute))
		longest := []time.Duration{time.Minute, 8 * time.Hour, 8 * time.Hour, 70 * unit.Day}[random.IntN(4)]
		r.EndedAt = r.StartedAt.Add(within(min(longest, closing.Sub(r.StartedAt)-6*time.Hour)))
		switch fate := random.IntN(20); {
		case fate == 0:
			r.Outcome, r.StartedAt = work.LaunchFailed, time.Time{}
		case fate < 3: // it may take hours to give a node up, if placement is down too
			r.Outcome, r.NoticeAt, r.EndedAt = work.NodeLost, r.EndedAt, r.EndedAt.Add(within(5*time.Hour))
		case fate < 9 && r.Class != work.HP:
			r.Outcome, r.NoticeAt, r.EndedAt = work.Evicted, r.EndedAt, r.EndedAt.Add(within(2*time.Minute))
			r.SelfEvicted = r.Class == work.Spot && fate == 3
		}
		runs[i] = r
	}
	return runs
}

// placementsLog returns what billing reads of the runs: a commit for each tick, to the quarter's end.
func placementsLog(runs []work.Run) []event.Commit {
	commits := make([]event.Commit, closing.Sub(opening)/tick+2)
	for i := range commits {
		commits[i] = event.Commit{
			Time: opening.Add(time.Duration(i) * tick).UTC(), Events: []event.Event{event.DemandSampled{Pool: "A100"}},
		}
	}
	add := func(at time.Time, e event.Event) {
		commit := &commits[(at.Sub(opening)+tick-1)/tick]
		commit.Events = append(commit.Events, e)
	}
	add(opening, configured(firstPrices))
	add(repriced, configured(secondPrices))
	for r := range slices.Values(runs) {
		if r.Ran() {
			add(r.StartedAt, event.AttemptStarted{Attempt: r.Attempt, At: r.StartedAt, Terms: r.Terms})
		}
		if r.Outcome == work.Evicted {
			add(r.NoticeAt, event.AttemptEvicted{Attempt: r.Attempt})
		}
		add(r.EndedAt, event.AttemptEnded{Run: r})
	}
	return commits
}

func configured(prices string) event.ConfigApplied {
	c := must(clusterfile.Parse([]byte(`{budgets: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}],
		calendar: {time_zone: Europe/Berlin}, prices: ` + prices + "}")))
	c.Budgets = c.Budgets.Identify(nil, 0)
	return event.ConfigApplied{Config: c}
}
