package planner

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// A Decision is a plan for a job, or what stands in its way.
type Decision struct {
	Plan *fit.Plan
	Pool *cluster.Pool
	Idle bool // the plan needs nobody to leave
	// Patience is the wait that the job makes in place of a plan to evict, or nil.
	Patience *event.EvictionDeferred

	Short     *cluster.Budget // whose spending limit cannot pay for the job
	PricedOut bool            // of some pool, at least
	Limiting  []cluster.Limit // which are used up, the nearest first
	Admitted  []*cluster.Pool // which had no room
	Limit     quota.Limit     // of Pool, if none admitted it
	RetryAt   time.Time       // when waiting alone may change the answer
}

// decideLeast looks for idle GPUs in any pool, and only then for victims, for the least that the
// job will start with.
func (p *Planner) decideLeast(j policy.Waiting) Decision {
	var d Decision
	if p.HeldBack(j.Job, &d) {
		return d
	}
	p.Admit(j, &d)
	p.findIdle(j, &d)
	if d.Idle {
		p.gather(j, &d)
		return d
	}
	for _, need := range p.ways(j) {
		p.makeRoom(j, &d, need)
		if d.Plan == nil {
			continue
		}
		if wait := p.patience(j, d); wait != nil {
			d.Plan, d.Patience, d.RetryAt = nil, wait, wait.Until
		}
		return d
	}
	// Standings, allowances and estimates drift with no event to tell of it.
	if j.Class == work.Budgeted && !p.Policy.InLine {
		d.RetryAt = p.Now.Add(min(max(j.Protection/4, time.Second), 5*time.Minute))
	} else if j.PlannedStart != nil {
		d.RetryAt = p.Now.Add(ReviewEvery)
	}
	return d
}

// HeldBack notes the budget whose limit is in the job's way, and reports whether there is one.
// Money goes first, so that a job which cannot be paid for has no claim on a limit of GPUs.
func (p *Planner) HeldBack(j *cluster.Job, d *Decision) bool {
	d.Short = p.State.Spending.Short(j)
	if d.Short != nil {
		d.PricedOut = true
		return true
	}
	if j.Limited() {
		d.Limiting = slices.Collect(j.Limiting())
	}
	return d.Limiting != nil
}

// findIdle takes the best fit of any pool. The pool without GPUs sorts first, and a job that fits
// there leaves the others' CPUs alone.
func (p *Planner) findIdle(j policy.Waiting, d *Decision) {
	var best fit.Fit
	for _, pool := range d.Admitted {
		if !fit.MightBeIdle(pool, &j.Shape) {
			continue
		}
		if found := fit.IdleWithin(p.need(j, pool), p.Policy.Place); found.Beats(best) {
			best, d.Plan, d.Pool, d.Idle = found, &fit.Plan{Slots: found.Slots}, pool, true
			if pool.Name == work.NoGPU {
				return
			}
		}
	}
}

// A way of making room is a job's need in a pool, with some of its rights.
type way func(policy.Waiting, *cluster.Pool) fit.Need

// ways lists how a job may make room, the gentlest first.
func (p *Planner) ways(j policy.Waiting) []way {
	switch {
	case p.Policy.InLine || j.Class == work.Unallocated:
		return nil
	case j.Class == work.HP && p.Policy.NeverBreaksGuarantees:
		return []way{p.keepingGuarantees}
	case j.Class == work.HP && p.Policy.KeepsGuarantees:
		return []way{p.keepingGuarantees, p.need, p.Displacing}
	case j.Class.Owner():
		return []way{p.need, p.Displacing}
	}
	return []way{p.need}
}

// Admit lists the pools where the job may start.
func (p *Planner) Admit(j policy.Waiting, d *Decision) {
	for _, pool := range p.State.Pools() {
		if !pool.Suits(j.Shape) {
			continue
		}
		if !p.State.Spending.Affords(j.Job, pool) {
			d.PricedOut = true
			continue
		}
		if j.Class == work.Spot && j.GPUs() > 0 {
			limit := p.Policy.Admit(p.Applicant(j, pool))
			if pool.Claimed(work.Spot)+j.GPUs() > limit.GPUs {
				d.Pool, d.Limit, d.RetryAt = pool, limit, unit.Earlier(d.RetryAt, limit.Eases)
				continue
			}
		}
		d.Admitted = append(d.Admitted, pool)
		if j.Class == work.Spot {
			d.RetryAt = unit.Earlier(d.RetryAt, nextReopening(pool, p.Now))
		}
	}
}

func nextReopening(pool *cluster.Pool, now time.Time) (next time.Time) {
	for _, n := range pool.Closed(now) {
		next = unit.Earlier(next, n.Risk.ReopensAt)
	}
	return next
}

// Applicant returns a spot job as it asks for a share of a pool.
func (p *Planner) Applicant(j policy.Waiting, pool *cluster.Pool) policy.Applicant {
	a := p.NewApplicant(pool, j.Guarantee())
	a.WaitingSince, a.GPUs, a.Exposure = j.WaitingSince, j.GPUs(), j.Exposure
	return a
}

// NewApplicant returns a spot job of no particular size, which has just been submitted.
func (p *Planner) NewApplicant(pool *cluster.Pool, guarantee time.Duration) policy.Applicant {
	return policy.Applicant{
		Now: p.Now, WaitingSince: p.Now, Guarantee: guarantee, Exposure: 1, Pool: pool, OwnerDemand: p.demand.Of(pool),
		Reserved: p.State.Reservations.Kept(pool.Name, p.Now, p.Now.Add(guarantee)),
	}
}

// makeRoom takes the cheapest plan of any pool. An owner may also get a hold with no victim, on
// slots that are being left anyway, so that lesser work does not take them first.
func (p *Planner) makeRoom(j policy.Waiting, d *Decision, need way) {
	for _, pool := range d.Admitted {
		if j.Class == work.Spot && pool.Claimants(work.Unallocated) == 0 {
			continue
		}
		nodes := p.WorthSearching(j, pool)
		if len(nodes) == 0 {
			continue
		}
		n := need(j, pool)
		if n.BreakMinRuntimes && pool.Claimants(work.Budgeted) == 0 {
			continue
		}
		n.Nodes = nodes
		p := p.victims(j.Job, n)
		if p != nil && (j.Class.Owner() || len(p.Victims) > 0) && (d.Plan == nil || p.Compare(d.Plan) < 0) {
			d.Plan, d.Pool = p, pool
		}
	}
}
