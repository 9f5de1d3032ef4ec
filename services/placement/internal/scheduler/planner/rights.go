package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// IsDebug reports whether a job is a debug job. One that has been evicted has shown that it is real work.
func (p *Planner) IsDebug(j *cluster.Job) bool {
	return p.Policy.Debug && j.Ran == 0 && p.State.Config.Debug.Covers(j.Shape)
}

// GoesFirst reports whether a job is a debug job within its organization's allowance. Those that
// run are taken to run a whole term more, or a thousand could start at once.
func (p *Planner) GoesFirst(j *cluster.Job) bool {
	if !p.IsDebug(j) {
		return false
	}
	rules := p.State.Config.Debug
	used := &j.Payer.Root().Debug
	return used.Between(p.Now.Add(-unit.Day), p.Now)+used.GPUs().For(rules.MaxRuntime)+j.GPUs().For(j.Protection) <= unit.GPU.For(rules.Allowance)
}

// need is a job's call for room in a pool, with the rights of its class alone.
func (p *Planner) need(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := fit.Need{
		Now: p.Now, Pool: pool, Nodes: pool.Nodes, Shape: j.Shape, Prices: p.State.Config.Prices, Stay: Stay(j.Job),
		InLane: true,
	}
	need.Foresight = p.Future(0)
	need.Binds = func(r *cluster.Reservation) bool {
		return r.Job != j.Job && p.delays(j.Job, r) && !p.Overrides(j.Job, r)
	}
	if j.Class != work.Budgeted || j.GPUs() == 0 {
		return need
	}
	tree := p.Standings(pool, j.Class)
	mine := tree.PlaceOf(j.Job)
	need.Defers = !j.AsDebug && j.Reservation == nil &&
		slices.ContainsFunc(p.State.Reservations(), func(r *cluster.Reservation) bool {
			return r.Pool == pool && r.Job.Class == work.Budgeted && r.Job.Worker.GPUs > j.Worker.GPUs &&
				r.Job.Payer != j.Payer && tree.PlaceOf(r.Job).Displaces(mine)
		})
	need.Lane = p.lane(pool)
	need.InLane = j.AsDebug || need.Lane.Bars(pool, j.Shape)
	return need
}

func (p *Planner) keepingGuarantees(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := p.need(j, pool)
	need.KeepGuarantees = true
	return need
}

// Stay returns how long a job could not be made to leave, once it had started.
func Stay(j *cluster.Job) time.Duration {
	switch j.Class {
	case work.HP:
		return LongestRun(j)
	case work.Budgeted:
		return min(j.Slice(), LongestRun(j))
	default:
		return min(j.Protection, LongestRun(j))
	}
}

// LongestRun returns a job's time limit, or the longest duration if it has none.
func LongestRun(j *cluster.Job) time.Duration { return cmp.Or(j.TimeLimit, math.MaxInt64) }

// Displacing adds a budgeted job's rights over other budgeted attempts to its need.
func (p *Planner) Displacing(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := p.need(j, pool)
	if j.Class != work.Budgeted {
		return need
	}
	need.Displaces = eviction.AmongBudgeted(j.Job, j.AsDebug, p.Policy.Slicing, p.Standings(pool, j.Class), p.Now)
	return need
}
