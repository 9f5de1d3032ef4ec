package core

import (
	"fmt"
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// standings are worked out once in a round, for the pools and classes that need them.
type standings map[standingsKey]*fairshare.Tree

type standingsKey struct {
	pool        *cluster.Pool
	unallocated bool
}

func (c *Core) placeIn(pool *cluster.Pool, j *cluster.Job) fairshare.Place {
	key := standingsKey{pool, j.Class == work.Unallocated}
	if c.standings[key] == nil && key.unallocated {
		c.standings[key] = fairshare.OfUnallocated(c.state, pool)
	} else if c.standings[key] == nil {
		c.standings[key] = fairshare.Of(c.state, pool, c.now)
	}
	return c.standings[key].PlaceOf(j)
}

// charge keeps the round's standings true for a job that is about to get its GPUs.
func (c *Core) charge(j *cluster.Job, pool *cluster.Pool) {
	if c.standings[standingsKey{pool, j.Class == work.Unallocated}] != nil && (j.Class == work.Budgeted || j.Class == work.Unallocated) {
		c.placeIn(pool, j).Charge(j.Shape)
	}
}

// goesFirst reports whether a job is a debug job within its organization's allowance. One that has
// been evicted has shown that it is real work. Those that run are taken to run a whole term more,
// or a thousand could start at once.
func (c *Core) goesFirst(j *cluster.Job) bool {
	rules := c.state.Config.Debug
	if !c.policy.Debug || j.Ran > 0 || !rules.Covers(j.Shape) {
		return false
	}
	used := &j.Payer.Root().Debug
	return used.Between(c.now.Add(-unit.Day), c.now)+used.GPUs().For(rules.MaxRuntime)+j.GPUs().For(j.Protection) <= unit.GPU.For(rules.Allowance)
}

// need is a job's call for room in a pool, with the rights of its class alone.
func (c *Core) need(j policy.Waiting, pool *cluster.Pool) plan.Need {
	need := plan.Need{Now: c.now, Pool: pool, Shape: j.Shape, Prices: c.state.Config.Prices, Stay: stay(j.Job), InLane: true}
	need.Overrides = func(r *cluster.Reservation) bool {
		return j.Class == work.HP || r.Job == j.Job || (j.Class == work.Budgeted && c.placeIn(pool, j.Job).Displaces(c.placeIn(pool, r.Job)))
	}
	if c.policy.Debug && j.Class == work.Budgeted {
		need.Lane = plan.LaneOf(pool, c.state.Config.Debug)
		need.InLane = j.AsDebug || need.Lane.Bars(pool, j.Shape)
	}
	return need
}

func (c *Core) keepingGuarantees(j policy.Waiting, pool *cluster.Pool) plan.Need {
	need := c.need(j, pool)
	need.KeepGuarantees = true
	return need
}

func stay(j *cluster.Job) time.Duration {
	switch {
	case j.Class == work.Budgeted:
		return j.Slice()
	case j.Class != work.HP:
		return j.Protection
	case j.TimeLimit > 0:
		return j.TimeLimit
	}
	return math.MaxInt64
}

// displacing adds a budgeted job's rights over other budgeted attempts to its need.
func (c *Core) displacing(j policy.Waiting, pool *cluster.Pool) plan.Need {
	need, mine := c.need(j, pool), c.placeIn(pool, j.Job)
	need.Displaces = func(a *cluster.Attempt) time.Time {
		switch {
		case j.AsDebug:
			return a.ProtectedUntil(c.now)
		case j.Reservation != nil && j.Reservation.Displaces(a), c.policy.Slicing && mine.Displaces(c.placeIn(pool, a.Job)):
			return a.SlicedAfter(c.now)
		}
		return time.Time{}
	}
	return need
}

// grounds returns by what right a job evicts an attempt, and how its user is told.
func grounds(j policy.Waiting, victim *cluster.Attempt) (work.Cause, string) {
	past := "evicted after its minimum runtime, for "
	switch {
	case j.Class != victim.Job.Class:
		return work.ByClass, fmt.Sprintf("evicted for job %d", j.ID)
	case j.AsDebug:
		return work.ByDebug, fmt.Sprintf("%sdebug job %d", past, j.ID)
	case j.Reservation != nil && j.Reservation.Displaces(victim):
		return work.ByReservation, fmt.Sprintf("%sjob %d, which its node was reserved for", past, j.ID)
	case j.Payer == victim.Job.Payer:
		return work.ByFairShare, fmt.Sprintf("%sjob %d of a colleague who has had less time", past, j.ID)
	}
	return work.ByFairShare, fmt.Sprintf("%sjob %d of a budget that has had less of its share", past, j.ID)
}
