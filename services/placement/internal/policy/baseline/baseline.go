// Package baseline holds the simple policies that clusters commonly run. Ebb's default policy is measured against them.
package baseline

import (
	"math"

	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// Open lends whatever is idle.
func Open(in policy.Inputs) policy.Policy { return policy.Plain().ForTeams(in.Config) }

// Static lends a fixed share of each pool.
func Static(in policy.Inputs) policy.Policy {
	p, share := Open(in), in.Config.Spot.StaticShare
	p.Admit = func(a policy.Applicant) quota.Limit { return quota.StaticShare(a.Request(), share) }
	return p
}

// Reactive scales that share by evictions and waits.
func Reactive(in policy.Inputs) policy.Policy {
	p, share := Open(in), in.Config.Spot.StaticShare
	p.Admit = func(a policy.Applicant) quota.Limit { return a.Pool.Quota.ReactiveShare(a.Request(), share) }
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
