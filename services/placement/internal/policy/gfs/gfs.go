// Package gfs is the published scheduler of that name, written from its paper.
package gfs

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// New returns the policy.
func New(in policy.Inputs) policy.Policy {
	p := policy.Policy{
		Order: largerWorkersFirst, Admit: withinInventory(in.Config.Spot.StaticShare),
		Place: fit.Packer{Prefer: fewestIdle}, Victims: fit.LeastWaste,
	}
	return p.ForTeams(in.Config)
}

func largerWorkersFirst(a, b policy.Waiting) int {
	return cmp.Or(cmp.Compare(b.Worker.GPUs, a.Worker.GPUs), policy.OldestFirst(a, b))
}

// withinInventory lends what the allocator says, whatever demand has done since.
// Once that has expired it lends no more than a cautious share.
func withinInventory(cautious float64) func(policy.Applicant) policy.Limit {
	return func(a policy.Applicant) policy.Limit {
		switch q := &a.Pool.Quota; {
		case q.Scale == 0:
			return policy.Everything(a)
		case q.Expired(a.Now):
			return policy.Limit{GPUs: min(q.Allowance(a.Guarantee).Limit, a.Pool.Capacity.Scale(cautious))}
		default:
			return policy.Limit{GPUs: q.Allowance(a.Guarantee).Limit}
		}
	}
}

// fewestIdle prefers the fullest node, and then the one with most of the job's own kind.
func fewestIdle(shape work.Shape, p cluster.Profile) fit.Rank {
	alike := p.Size - p.Free - p.Owned
	if shape.Class.Owner() {
		alike = p.Owned
	}
	return fit.Rank{p.Free, -alike}
}
