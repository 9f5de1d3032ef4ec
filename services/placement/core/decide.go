package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A decision is a plan for a job, or what stands in its way.
type decision struct {
	plan *fit.Plan
	pool *cluster.Pool
	idle bool // the plan needs nobody to leave

	short     *cluster.Budget // whose spending limit cannot pay for the job
	pricedOut bool            // of some pool, at least
	limiting  *cluster.Budget // whose limit is used up
	admitted  []*cluster.Pool // which had no room
	limit     policy.Limit    // of pool, if none admitted it
	retryAt   time.Time       // when waiting alone may change the answer
}

// decideLeast looks for idle GPUs in any pool, and only then for victims, for the least that the
// job will start with.
func (c *Core) decideLeast(j policy.Waiting) decision {
	var d decision
	if c.heldBack(j.Job, &d) {
		return d
	}
	c.admit(j, &d)
	if c.findIdle(j, &d); d.idle {
		return d
	}
	for _, need := range c.ways(j) {
		if c.makeRoom(j, &d, need); d.plan != nil {
			return d
		}
	}
	// Standings, allowances and estimates drift with no event to tell of it.
	if j.Class == work.Budgeted && !c.policy.InLine {
		d.retryAt = c.now.Add(min(max(j.Protection/4, time.Second), 5*time.Minute))
	} else if j.Reservation != nil {
		d.retryAt = c.now.Add(reviewEvery)
	}
	return d
}

// heldBack notes the budget whose limit is in the job's way, and reports whether there is one.
// Money goes first, so that a job which cannot be paid for has no claim on a limit of GPUs.
func (c *Core) heldBack(j *cluster.Job, d *decision) bool {
	if d.short = c.state.Short(j); d.short != nil {
		d.pricedOut = true
		return true
	}
	d.limiting = j.Payer.Limiting(j.Shape)
	return d.limiting != nil
}

// findIdle takes the best fit of any pool. The pool without GPUs sorts first, and a job that fits
// there leaves the others' CPUs alone.
func (c *Core) findIdle(j policy.Waiting, d *decision) {
	var best fit.Fit
	for _, pool := range d.admitted {
		if found := fit.IdleWithin(c.need(j, pool), c.policy.Place); found.Beats(best) {
			best, d.plan, d.pool, d.idle = found, &fit.Plan{Slots: found.Slots}, pool, true
			if pool.Name == work.NoGPU {
				return
			}
		}
	}
}

// A way of making room is a job's need in a pool, with some of its rights.
type way func(policy.Waiting, *cluster.Pool) fit.Need

// ways lists how a job may make room, the gentlest first.
func (c *Core) ways(j policy.Waiting) []way {
	switch {
	case c.policy.InLine || j.Class == work.Unallocated:
		return nil
	case j.Class == work.HP && c.policy.KeepsGuarantees:
		return []way{c.keepingGuarantees, c.need}
	case j.Class == work.Budgeted:
		return []way{c.need, c.displacing}
	}
	return []way{c.need}
}

// admit lists the pools where the job may start.
func (c *Core) admit(j policy.Waiting, d *decision) {
	for _, pool := range c.state.Pools() {
		if !pool.Suits(j.Shape) {
			continue
		}
		if !c.state.Affords(j.Job, pool) {
			d.pricedOut = true
			continue
		}
		if j.Class == work.Spot && j.GPUs() > 0 {
			limit := c.policy.Admit(c.applicant(j, pool))
			if pool.Claimed(work.Spot)+j.GPUs() > limit.GPUs {
				d.pool, d.limit, d.retryAt = pool, limit, unit.Earlier(d.retryAt, limit.Eases)
				continue
			}
		}
		if d.admitted = append(d.admitted, pool); j.Class == work.Spot {
			d.retryAt = unit.Earlier(d.retryAt, nextReopening(pool, c.now))
		}
	}
}

func nextReopening(pool *cluster.Pool, now time.Time) (next time.Time) {
	for _, n := range pool.Closed(now) {
		next = unit.Earlier(next, n.Risk.ReopensAt)
	}
	return next
}

func (c *Core) applicant(j policy.Waiting, pool *cluster.Pool) policy.Applicant {
	return policy.Applicant{
		Now:          c.now,
		WaitingSince: j.WaitingSince,
		GPUs:         j.GPUs(),
		Guarantee:    j.Guarantee(),
		Exposure:     j.Exposure,
		Pool:         pool,
		OwnerDemand:  c.ownerDemand(pool).total,
	}
}

// makeRoom takes the cheapest plan of any pool. An owner may also get a hold with no victim, on
// slots that are being left anyway, so that lesser work does not take them first.
func (c *Core) makeRoom(j policy.Waiting, d *decision, need way) {
	for _, pool := range d.admitted {
		if j.Class == work.Spot && pool.Claimants(work.Unallocated) == 0 {
			continue
		}
		nodes := c.worthSearching(j, pool)
		if len(nodes) == 0 {
			continue
		}
		n := need(j, pool)
		n.Nodes = nodes
		p := c.victims(j.Job, n)
		if p != nil && (j.Class.Owner() || len(p.Victims) > 0) && (d.plan == nil || p.Cost < d.plan.Cost) {
			d.plan, d.pool = p, pool
		}
	}
}
