package policy

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
)

func ebb() Policy {
	return Policy{Order: smallSpotFirst, Admit: belowHeadroom, Place: bestFit, Victims: plan.Cheapest, KeepsGuarantees: true}
}

// smallSpotFirst gets the most spot jobs going within a quota. Other classes go oldest first.
func smallSpotFirst(a, b *cluster.Job) int {
	if a.Class != work.Spot {
		return oldestFirst(a, b)
	}
	return cmp.Or(cmp.Compare(a.GPUs(), b.GPUs()), oldestFirst(a, b))
}

// belowHeadroom lends what is left of the pool after live owner demand and the headroom.
// The headroom never shuts a job out of a pool that is wholly idle: it will get no better chance.
func belowHeadroom(a Applicant) Limit {
	pool := a.Pool
	headroom, eases := pool.Quota.Headroom(a.Now, a.WaitingSince, a.Guarantee, pool.Capacity)
	headroom = max(0, min(headroom, pool.Capacity-a.GPUs))
	return Limit{
		GPUs:       max(0, pool.Capacity-effectiveDemand(a)-headroom),
		Headroom:   headroom,
		Correction: pool.Quota.Allowance(a.Guarantee).Correction,
		Eases:      eases,
	}
}

// effectiveDemand is owner demand, less what waits for GPUs that it cannot have. Owners are tried
// first, so one that still waits is blocked by other owners. All that it can take from spot jobs
// later is the nodes that no owner is on; the gaps on the others are of no use to it.
func effectiveDemand(a Applicant) unit.GPUs {
	reach := a.Pool.Claimed(work.HP) + a.Pool.Claimed(work.Budgeted)
	for _, cell := range a.Pool.Cells() {
		if cell.Owned == 0 {
			reach += unit.GPUs(cell.Count*cell.Size) * unit.GPU
		}
	}
	return min(a.OwnerDemand, reach)
}

// bestFit packs owners tightly among themselves, and puts other work in the gaps that they leave,
// so that whole nodes stay clear for the next large owner.
func bestFit(_ work.Shape, p cluster.Profile) plan.Rank {
	whole := 1
	if p.Split {
		whole = 0
	}
	return plan.Rank{p.Size - p.Owned, p.Free, whole}
}
