// Package ebb implements the default policy. It lends spot jobs the GPUs that the forecast says owner jobs will not
// need. When it must evict, it chooses the victims that cost least.
package ebb

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// shortlist is how many nodes of each rank ebb scores, however large the pool.
const shortlist = 16

// New returns the policy.
func New(in policy.Inputs) policy.Policy {
	c := in.Config
	place := fit.Packer{Prefer: bestFit, Scorer: packing.LeastStranding().Of(in.Mix), Shortlist: shortlist}
	p := policy.Policy{
		Order: leastSpotWorkFirst, Admit: belowHeadroom, Place: place, Victims: fit.Cheapest, KeepsGuarantees: true,
	}
	p.Foresees, p.Estimates, p.Patient = true, c.Uses(config.Estimates), c.Uses(config.Patience)
	p.GathersOwners = c.Uses(config.Packing)
	if c.Uses(config.Gaps) {
		p.Admit = orInAGap
	}
	p.Admit = leavingRoom(p.Admit)
	return p.ForTeams(c)
}

// leastSpotWorkFirst takes spot jobs by the GPU time that they are expected to use, which gets the
// most of them going within a quota. Aged ones go before those, oldest first, as other classes do.
func leastSpotWorkFirst(a, b policy.Waiting) int {
	if a.Class != work.Spot {
		return policy.OldestFirst(a, b)
	}
	expected := func(w policy.Waiting) float64 {
		if w.Aged {
			return -1
		}
		return w.GPUs().Float() * w.Exposure * w.Exposure
	}
	return cmp.Or(cmp.Compare(expected(a), expected(b)), policy.OldestFirst(a, b))
}

func belowHeadroom(a policy.Applicant) quota.Limit { return a.Pool.Quota.BelowHeadroom(a.Request()) }

// leavingRoom keeps long guarantees from covering all that owners leave free.
func leavingRoom(admit func(policy.Applicant) quota.Limit) func(policy.Applicant) quota.Limit {
	return func(a policy.Applicant) quota.Limit {
		if a.Guarantee <= quota.LongGuarantee {
			return admit(a)
		}
		return admit(a).LeavingRoom(a.Request(), a.Pool.Claimed(work.Spot), a.Pool.LongGuaranteed(a.Now))
	}
}

// orInAGap also admits a job that fits beside an owner.
func orInAGap(a policy.Applicant) quota.Limit {
	limit := belowHeadroom(a)
	// Budgeted jobs cannot break a guarantee, so while they queue, a gap that is lent would keep its node from them.
	if a.OwnerDemand > a.Pool.Capacity && a.Pool.Claimants(work.Budgeted) > 0 {
		return limit
	}
	gaps, fits := 0, false
	for _, cell := range a.Pool.Cells() {
		if cell.Owned > 0 && cell.Count > 0 {
			gaps, fits = gaps+cell.Count*cell.Free, fits || (a.GPUs > 0 && cell.Free >= a.GPUs.Devices())
		}
	}
	if !fits {
		return limit
	}
	idle := quota.Gaps{GPUs: unit.GPUs(gaps) * unit.GPU, SubNodeShare: a.Pool.SubNodeShare()}
	return limit.WithGaps(idle, a.Pool.Claimed(work.Spot))
}

// bestFit packs owners tightly among themselves, and puts other work in the gaps that they leave,
// so that whole nodes stay clear for the next large owner.
func bestFit(_ work.Shape, p cluster.Profile) fit.Rank {
	whole := 1
	if p.Split {
		whole = 0
	}
	return fit.Rank{p.Size - p.Owned, p.Free, whole}
}
