// Package baseline holds the simple policies that clusters commonly run, which Ebb's is measured against.
package baseline

import (
	"math"

	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// Open lends whatever is idle.
func Open(in policy.Inputs) policy.Policy { return policy.Plain().ForTeams(in.Config) }

// Static lends a fixed share of each pool.
func Static(in policy.Inputs) policy.Policy {
	p := Open(in)
	p.Admit = staticShare(in.Config.Spot.StaticShare)
	return p
}

// Reactive scales that share by evictions and waits.
func Reactive(in policy.Inputs) policy.Policy {
	p := Open(in)
	p.Admit = reactive(in.Config.Spot.StaticShare)
	return p
}

// FGD is Open, but places workers by the published rule of that name.
func FGD(in policy.Inputs) policy.Policy {
	p := policy.Plain()
	p.Place.Scorer, p.Place.Shortlist = packing.FGD().Of(in.Mix), math.MaxInt
	return p.ForTeams(in.Config)
}

// FCFS starts jobs in order, whatever their class, and evicts none.
func FCFS(policy.Inputs) policy.Policy {
	p := policy.Plain()
	p.InLine = true
	return p
}

// staticShare lends a fixed part of the pool. A larger job runs when no other spot job does.
func staticShare(share float64) func(policy.Applicant) policy.Limit {
	return func(a policy.Applicant) policy.Limit {
		return policy.Limit{GPUs: max(a.Pool.Capacity.Scale(share), a.GPUs)}
	}
}

// reactive is the static share, scaled by the allocator's feedback while that is fresh.
func reactive(share float64) func(policy.Applicant) policy.Limit {
	return func(a policy.Applicant) policy.Limit {
		if q := &a.Pool.Quota; q.Scale > 0 && !q.Expired(a.Now) {
			return policy.Limit{GPUs: max(q.Allowance(a.Guarantee).Limit, a.GPUs)}
		}
		return staticShare(share)(a)
	}
}
