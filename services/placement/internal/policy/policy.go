// Package policy holds the ways of scheduling. Each is four choices: order, admit, place, victims.
package policy

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/plan"
)

// A Policy is a way of scheduling.
type Policy struct {
	// Order compares two waiting jobs of one class. The lesser is tried first.
	Order func(a, b *cluster.Job) int
	// Admit says how much of a pool spot jobs may hold.
	Admit func(Applicant) Limit
	// Place ranks nodes with idle GPUs.
	Place plan.Preference
	// Victims makes room where there are none.
	Victims func(plan.Need) *plan.Plan
	// KeepsGuarantees is whether it breaks a guarantee only if no set of victims avoids that.
	KeepsGuarantees bool
}

// An Applicant is a spot job that asks to start in a pool.
type Applicant struct {
	Now          time.Time
	WaitingSince time.Time
	GPUs         unit.GPUs
	Guarantee    time.Duration
	Pool         *cluster.Pool
	OwnerDemand  unit.GPUs
}

// A Limit is the most that a pool's spot jobs may hold, the applicant included.
type Limit struct {
	GPUs       unit.GPUs
	Headroom   unit.GPUs
	Correction unit.GPUs
	// Eases is when waiting alone will raise it. The zero time is never.
	Eases time.Time
}

// For returns the policy that a config names.
func For(c config.Config) Policy {
	switch c.Policy {
	case config.Static:
		return baseline(staticShare(c.Spot.StaticShare))
	case config.Open:
		return baseline(everything)
	default:
		return ebb()
	}
}

func oldestFirst(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) }

// baseline is what clusters commonly do, for comparison.
func baseline(admit func(Applicant) Limit) Policy {
	firstFit := func(work.Shape, cluster.Profile) plan.Rank { return plan.Rank{} }
	return Policy{Order: oldestFirst, Admit: admit, Place: firstFit, Victims: plan.EarliestFirst}
}

func everything(a Applicant) Limit { return Limit{GPUs: a.Pool.Capacity} }

// staticShare lends a fixed part of the pool. A larger job runs when no other spot job does.
func staticShare(share float64) func(Applicant) Limit {
	return func(a Applicant) Limit { return Limit{GPUs: max(a.Pool.Capacity.Scale(share), a.GPUs)} }
}
