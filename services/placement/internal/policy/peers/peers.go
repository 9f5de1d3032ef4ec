// Package peers holds models of the schedulers that sites really run: Kueue, KAI and Slurm. Each lends every idle
// GPU and places by best fit. They differ in the order of the queue and in the choice of victims.
// docs/evaluation/peers.md lists what the models leave out.
package peers

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// Kueue models a cohort that reclaims what its queues have lent, with an organization for each queue.
func Kueue(in policy.Inputs) policy.Policy {
	overQuota := func(j *cluster.Job, more unit.GPUs) int {
		if org := j.Payer.Root(); org.InUse+more > in.State.ShareOf(org) {
			return 1
		}
		return 0
	}
	p := lendingAll()
	p.Slicing, p.OrderFollowsUse = true, true
	p.Order = func(a, b policy.Waiting) int {
		return cmp.Or(overQuota(a.Job, a.GPUs())-overQuota(b.Job, b.GPUs()), policy.OldestFirst(a, b))
	}
	p.Victims = fit.InOrderSparing(func(a, b *cluster.Attempt) int {
		return cmp.Or(lowestClassFirst(a, b), overQuota(b.Job, 0)-overQuota(a.Job, 0), lastStartedFirst(a, b))
	})
	return p
}

// KAI models the default settings of the KAI Scheduler, with an organization for each queue.
func KAI(in policy.Inputs) policy.Policy {
	used := func(j *cluster.Job) float64 { // of its fair share
		org := j.Payer.Root()
		return float64(org.InUse) / float64(max(1, in.State.ShareOf(org)))
	}
	p := lendingAll()
	p.Slicing, p.OrderFollowsUse = true, true
	p.Order = func(a, b policy.Waiting) int {
		return cmp.Or(cmp.Compare(used(a.Job), used(b.Job)), policy.OldestFirst(a, b))
	}
	p.Victims = fit.InOrder(func(a, b *cluster.Attempt) int {
		return cmp.Or(cmp.Compare(used(b.Job), used(a.Job)), lowestClassFirst(a, b), cmp.Compare(b.Job.ID, a.Job.ID))
	})
	return p
}

// backfillEvery is the default of Slurm's bf_interval.
const backfillEvery = 30 * time.Second

// Slurm models preemption by QOS with requeueing, and backfill, with a QOS for each class.
func Slurm(policy.Inputs) policy.Policy {
	p := lendingAll()
	p.BackfillEvery, p.PlannedStarts = backfillEvery, true
	p.Victims = fit.InOrder(func(a, b *cluster.Attempt) int {
		return cmp.Or(lowestClassFirst(a, b), len(a.Nodes())-len(b.Nodes()), lastStartedFirst(a, b))
	})
	return p
}

// WithMinRuntime gives a model a minimum runtime as long as the guarantee, which owners wait out.
func WithMinRuntime(model func(policy.Inputs) policy.Policy) func(policy.Inputs) policy.Policy {
	return func(in policy.Inputs) policy.Policy {
		p := model(in)
		p.NeverBreaksGuarantees = true
		return p
	}
}

func lendingAll() policy.Policy {
	p := policy.Plain()
	p.Place, p.IgnoresHistory = fit.Packer{Prefer: bestFit}, true
	return p
}

func bestFit(_ work.Shape, p cluster.Profile) fit.Rank {
	if p.Split {
		return fit.Rank{p.Free, 0}
	}
	return fit.Rank{p.Free, 1}
}

func lowestClassFirst(a, b *cluster.Attempt) int { return cmp.Compare(b.Job.Class, a.Job.Class) }

func lastStartedFirst(a, b *cluster.Attempt) int {
	return cmp.Or(b.PlacedAt.Compare(a.PlacedAt), cmp.Compare(b.Job.ID, a.Job.ID))
}
