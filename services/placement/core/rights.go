package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// isDebug reports whether a job is a debug job. One that has been evicted has shown that it is real work.
func (c *Core) isDebug(j *cluster.Job) bool {
	return c.policy.Debug && j.Ran == 0 && c.state.Config.Debug.Covers(j.Shape)
}

// goesFirst reports whether a job is a debug job within its organization's allowance. Those that
// run are taken to run a whole term more, or a thousand could start at once.
func (c *Core) goesFirst(j *cluster.Job) bool {
	if !c.isDebug(j) {
		return false
	}
	rules := c.state.Config.Debug
	used := &j.Payer.Root().Debug
	return used.Between(c.now.Add(-unit.Day), c.now)+used.GPUs().For(rules.MaxRuntime)+j.GPUs().For(j.Protection) <= unit.GPU.For(rules.Allowance)
}

// need is a job's call for room in a pool, with the rights of its class alone.
func (c *Core) need(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := fit.Need{Now: c.now, Pool: pool, Nodes: pool.Nodes, Shape: j.Shape, Prices: c.state.Config.Prices, Stay: stay(j.Job), InLane: true}
	need.Foresight = c.foresight()
	need.Binds = func(r *cluster.Reservation) bool {
		return r.Job != j.Job && c.delays(j.Job, r) && !c.overrides(j.Job, r)
	}
	if j.Class != work.Budgeted || j.GPUs() == 0 {
		return need
	}
	tree := c.standings(pool, j.Class)
	mine := tree.PlaceOf(j.Job)
	need.Defers = !j.AsDebug && j.Reservation == nil && slices.ContainsFunc(c.state.Reservations(), func(r *cluster.Reservation) bool {
		return r.Pool == pool && r.Job.Class == work.Budgeted && r.Job.Worker.GPUs > j.Worker.GPUs && r.Job.Payer != j.Payer && tree.PlaceOf(r.Job).Displaces(mine)
	})
	need.Lane = c.lane(pool)
	need.InLane = j.AsDebug || need.Lane.Bars(pool, j.Shape)
	return need
}

func (c *Core) keepingGuarantees(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := c.need(j, pool)
	need.KeepGuarantees = true
	return need
}

// stay returns how long a job could not be made to leave, once it had started.
func stay(j *cluster.Job) time.Duration {
	switch j.Class {
	case work.HP:
		return longestRun(j)
	case work.Budgeted:
		return min(j.Slice(), longestRun(j))
	default:
		return min(j.Protection, longestRun(j))
	}
}

func longestRun(j *cluster.Job) time.Duration { return cmp.Or(j.TimeLimit, math.MaxInt64) }

// displacing adds a budgeted job's rights over other budgeted attempts to its need.
func (c *Core) displacing(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := c.need(j, pool)
	if j.Class != work.Budgeted {
		return need
	}
	tree := c.standings(pool, j.Class)
	mine := tree.PlaceOf(j.Job)
	need.Displaces = func(a *cluster.Attempt) time.Time {
		switch {
		case j.AsDebug:
			return a.ProtectedUntil(c.now)
		case j.Reservation != nil && j.Reservation.Displaces(a),
			c.policy.Slicing && mine.Displaces(tree.PlaceOf(a.Job)) && tree.Confirms(j.Job, a.Job):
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
