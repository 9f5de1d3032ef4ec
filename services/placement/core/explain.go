package core

import (
	"cmp"
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// Explain returns all that there is to say of a job's wait, and whether it waits.
func (c *Core) Explain(now time.Time, id work.JobID) (why.Explanation, bool) {
	c.lookAt(now)
	j := c.state.Job(id)
	switch {
	case j == nil || j.Attempt != nil:
		return why.Explanation{}, false
	case j.Hold != nil:
		start := why.Start{At: c.leftBy(j.Hold), Basis: why.ByNotice}
		return why.Explanation{Obstacle: why.Notice, Reason: holdReason, Start: start, Quote: c.quote(j, j.Pool, j.Workers)}, true
	case j.Deferred || (j.Pause != nil && !j.Queued()):
		obstacle, reason := restraint(j)
		return why.Explanation{Obstacle: obstacle, Reason: reason, Quote: c.quote(j, j.Pool, j.Workers)}, true
	case !j.Queued():
		start := why.Start{At: j.BackoffUntil, Basis: why.ByBackoff}
		return why.Explanation{Obstacle: why.Backoff, Reason: c.backoffReason(j), Start: start, Quote: c.quote(j, j.Pool, j.Workers)}, true
	}
	return c.explain(c.waiting(j)), true
}

// Rehearse returns the contract that a request would get, and what would become of the job.
func (c *Core) Rehearse(now time.Time, r work.Request) (work.Spec, why.Explanation, error) {
	c.lookAt(now)
	spec, home, err := contract.Draw(c.state, r)
	if err != nil {
		return spec, why.Explanation{}, err
	}
	j := c.state.Imagine(now, spec, home)
	if err := c.imagineRestraints(j, r); err != nil {
		return spec, why.Explanation{}, err
	}
	if j.Restrained() {
		obstacle, reason := restraint(j)
		return spec, why.Explanation{Obstacle: obstacle, Reason: reason, Quote: c.quote(j, j.Pool, j.Workers)}, nil
	}
	return spec, c.explain(c.waiting(j)), nil
}

// lookAt prepares for questions, between rounds.
func (c *Core) lookAt(now time.Time) {
	c.reach(now)
	c.outlooks = map[*cluster.Pool]*outlook{} // those that quick rounds keep must stay as they are
}

func (c *Core) explain(j policy.Waiting) why.Explanation {
	d := c.trial(j)
	e := why.Explanation{Pools: c.judgePools(j)}
	e.Obstacle, e.Reason = c.obstacle(j, d)
	pool, workers := d.pool, j.Workers
	switch e.Obstacle {
	case why.None:
		e.Start, e.Victims = c.startOf(d.decision)
		workers = len(d.plan.Slots)
	case why.SpendingLimit:
		_, e.Start = c.explainShortfall(j.Job, d.short)
		e.Limiting, pool = d.short.Path, j.Pool
	default:
		e.Start, pool = c.estimateStart(j)
		e.Place = c.placeIn(c.lineOf(j, pool), pool)
	}
	if d.limiting != nil {
		e.Limiting = d.limiting.Path
	}
	e.Quote = c.quote(j.Job, pool, workers)
	return e
}

func (c *Core) judgePools(j policy.Waiting) (pools []why.Pool) {
	for _, pool := range c.state.Pools() {
		if !pool.Suits(j.Shape) {
			continue
		}
		p := why.Pool{Name: pool.Name, Nodes: fit.Judge(c.rights(j, pool))}
		if j.Class == work.Spot && j.GPUs() > 0 {
			p.Quota, p.Spot = new(c.policy.Admit(c.applicant(j, pool)).GPUs), new(pool.Claimed(work.Spot))
		}
		pools = append(pools, p)
	}
	return pools
}

// rights is a job's need with all the rights that the policy gives it.
func (c *Core) rights(j policy.Waiting, pool *cluster.Pool) fit.Need {
	need := c.displacing(j, pool)
	if c.policy.InLine {
		need.Shape.Class, need.Displaces = work.Unallocated, nil
	}
	if c.comparison != nil {
		need.Stay = math.MaxInt64 // these keep off a node as soon as its drain is ordered
	}
	return need
}

func (c *Core) startOf(d decision) (start why.Start, victims []why.Victim) {
	if d.idle {
		return why.Start{At: c.now, Basis: why.ByIdleGPUs}, nil
	}
	start = why.Start{At: c.leftBy(d.plan.Slots), Basis: why.ByNotice}
	for _, v := range d.plan.Victims {
		e := c.eviction(v.Attempt, work.ByClass, "")
		start.At, victims = unit.Later(start.At, e.KillAt), append(victims, why.Victim{Job: summary(v.Job), LostWork: e.LostWork, Broken: e.Broken})
	}
	return start, victims
}

// leftBy returns when the attempts that are stopping on some slots' nodes will be gone at the latest.
func (c *Core) leftBy(slots []work.Slot) time.Time {
	at := c.now
	for _, slot := range slots {
		for _, a := range c.state.Node(slot.Node).Attempts {
			if a.Stop != nil {
				at = unit.Later(at, a.Stop.KillAt)
			}
		}
	}
	return at
}

func (c *Core) quote(j *cluster.Job, pool *cluster.Pool, workers int) why.Quote {
	prices := c.state.Config.Prices
	price, gpus := prices.Price(c.now, j.Class, pool.Name, j.Guarantee()), j.Worker.GPUs*unit.GPUs(workers)
	q := why.Quote{Pool: pool.Name, Hourly: price.For(gpus, time.Hour), Currency: prices.Currency, Sample: prices.Sample}
	if runs := min(cmp.Or(j.Estimate, j.TimeLimit), longestRun(j)); runs > 0 {
		q.Total = new(price.For(gpus, runs))
	}
	return q
}
