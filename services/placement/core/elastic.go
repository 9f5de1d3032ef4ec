package core

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// decide finds room for a job. It changes nothing, so the same code explains why a job waits.
// An elastic gang has all its rights for its least size, and grows only by gentle means.
func (c *Core) decide(j policy.Waiting) decision {
	d := c.decideLeast(j)
	if d.plan != nil && j.Elastic() {
		for _, pool := range d.admitted {
			c.grow(j, pool, &d)
		}
	}
	return d
}

// grow replaces the decision's plan by the largest in a pool, if that is larger. It searches by
// halves, since fewer workers fit wherever more do.
func (c *Core) grow(j policy.Waiting, pool *cluster.Pool, d *decision) {
	for has, most := len(d.plan.Slots), c.mostAllowed(j, pool); has < most; {
		workers := most - (most-has)/2
		if larger := c.gently(j, pool, workers); larger.plan != nil {
			d.plan, d.pool, d.idle, has = larger.plan, pool, larger.idle, workers
		} else {
			most = workers - 1
		}
	}
}

// mostAllowed returns the most workers that the budgets' limits and the spot quota leave the job.
// The quota is that of its least size: what is waived so that a large job can start at all is not
// there for a gang that could start smaller.
func (c *Core) mostAllowed(j policy.Waiting, pool *cluster.Pool) int {
	if j.Worker.GPUs == 0 {
		return j.MaxWorkers
	}
	gpus := j.Worker.GPUs * unit.GPUs(c.affordableWorkers(j.Job, pool))
	for b := range j.Payer.Lineage() {
		gpus = min(gpus, b.Spare(j.Class))
	}
	if j.Class == work.Spot {
		gpus = min(gpus, c.spareQuota(j, pool, j.Workers))
	}
	return int(gpus / j.Worker.GPUs)
}

// spareQuota returns what is left of the spot quota for the job at a size.
func (c *Core) spareQuota(j policy.Waiting, pool *cluster.Pool, workers int) unit.GPUs {
	a := c.applicant(j, pool)
	a.GPUs = j.Worker.GPUs * unit.GPUs(workers)
	return c.policy.Admit(a).GPUs - pool.Claimed(work.Spot)
}

// gently finds room for so many workers on idle GPUs, or else by evicting lesser classes without
// breaking a guarantee.
func (c *Core) gently(j policy.Waiting, pool *cluster.Pool, workers int) decision {
	d, need := decision{admitted: []*cluster.Pool{pool}}, c.keepingGuarantees(j, pool)
	need.Shape.Workers = workers
	if gpus := need.Shape.GPUs(); j.Class == work.Spot && gpus > 0 && gpus > c.spareQuota(j, pool, workers) {
		return d
	}
	if slots := fit.IdleWithin(need, c.policy.Place).Slots; slots != nil {
		d.plan, d.idle = &fit.Plan{Slots: slots}, true
	} else if len(c.ways(j)) > 0 {
		c.makeRoom(j, &d, func(policy.Waiting, *cluster.Pool) fit.Need { return need })
	}
	return d
}
