// Package gfs reimplements GFS, a published scheduler (Duan et al., ASPLOS '26). It was written from second-hand
// descriptions of the paper's formulas, without the paper's text or the authors' code. See docs/gfs.md.
//
// The descriptions leave some details open, so these are Ebb's own choices:
//   - Jobs of the hp and budgeted classes count as one kind, and spot and unallocated jobs as the other.
//   - A node with health 0 is closed to spot work until an hour after its last eviction, however few nodes the pool
//     has.
//   - Evictions, and attempts that ended in other ways, are counted over all time.
//   - A victim's wasted work includes all of its workers.
package gfs

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// New returns the policy.
func New(in policy.Inputs) policy.Policy {
	share := in.Config.Spot.StaticShare
	p := policy.Policy{
		Order: largerWorkersFirst, Place: fit.Packer{Prefer: fewestIdle, OwnersTakeRisk: true},
		Victims: fit.LeastWaste,
		Admit:   func(a policy.Applicant) quota.Limit { return a.Pool.Quota.WithinInventory(a.Request(), share) },
	}
	return p.ForTeams(in.Config)
}

func largerWorkersFirst(a, b policy.Waiting) int {
	return cmp.Or(cmp.Compare(b.Worker.GPUs, a.Worker.GPUs), policy.OldestFirst(a, b))
}

// fewestIdle prefers the fullest node, and then the one with most of the job's own kind.
func fewestIdle(shape work.Shape, p cluster.Profile) fit.Rank {
	alike := p.Size - p.Free - p.Owned
	if shape.Class.Owner() {
		alike = p.Owned
	}
	return fit.Rank{p.Free, -alike}
}
