// Package policy defines a scheduling policy. A policy makes four choices: the order of the queue, which spot jobs to
// admit, where to place a job, and which victims to evict. Each policy is implemented in a subpackage, and is listed in
// package registry.
package policy

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
)

// A Policy is a way of scheduling.
type Policy struct {
	// Order compares two waiting jobs of one class. The lesser is tried first.
	Order func(a, b Waiting) int
	// Admit says how much of a pool spot jobs may hold.
	Admit func(Applicant) quota.Limit
	// Place chooses among nodes with idle GPUs.
	Place fit.Packer
	// Victims makes room where there are none.
	Victims func(fit.Need) *fit.Plan
	// KeepsGuarantees is whether it breaks a guarantee only if no set of victims avoids that.
	KeepsGuarantees bool
	// NeverBreaksGuarantees is whether an hp job waits for guarantees to end.
	NeverBreaksGuarantees bool
	// Patient is whether an owner may wait briefly for running jobs to end before it evicts spot work.
	Patient bool
	// GathersOwners is whether it keeps small hp jobs on few nodes even when spot jobs fill the pool.
	GathersOwners bool
	// IgnoresHistory is whether it goes by users' estimates alone, and not by the run-time model.
	IgnoresHistory bool
	// InLine is whether jobs start strictly in order, whatever their class, and evict nobody.
	InLine bool
	// OrderFollowsUse is whether Order may change each time that a job starts.
	OrderFollowsUse bool
	// BackfillEvery, if set, makes it backfill as Slurm does. A job passes one that must wait only at multiples of this
	// interval, and every owner's job that has an estimate may get a planned start.
	BackfillEvery time.Duration
	// What is done for teams. See the parts of these names in config.
	FairShare, Slicing, PlannedStarts, Debug bool
	// Foresees is whether hp jobs get planned starts too, jobs age, and slicing backs off from thrash.
	// Estimates is whether a planned start may rest on how long jobs are expected to run.
	Foresees, Estimates bool
	// Scheduler is nil unless the policy runs whole rounds by rules of its own.
	Scheduler Scheduler
	// Weigh is nil unless it can say what such a round would make of one job.
	Weigh func(now time.Time, j *cluster.Job) Chance
}

// Inputs are what a policy is made from, each time that a config is applied.
type Inputs struct {
	Config config.Config
	State  *cluster.State
	// Mix is the shapes of recent jobs, which packing expects more of.
	Mix     *packing.Mix
	History *History
}

// Waiting is a job at the head of its queue.
type Waiting struct {
	*cluster.Job
	// AsDebug is whether it goes first as a debug job.
	AsDebug bool
	// Due is whether the nodes of its planned start are ready for it.
	Due bool
	// Aged is whether it has waited so long that others no longer pass it freely.
	Aged bool
	// Impatient is whether it must evict now, if it needs to.
	Impatient bool
	// Place is its user's, in its home pool, if its class goes by fair share.
	Place fairshare.Place
	// Exposure is how far demand may rise while a spot job runs, relative to its guarantee.
	Exposure float64
}

// An Applicant is a spot job that asks to start in a pool.
type Applicant struct {
	Now          time.Time
	WaitingSince time.Time
	GPUs         unit.GPUs
	Guarantee    time.Duration
	Exposure     float64
	Pool         *cluster.Pool
	OwnerDemand  unit.GPUs
	Reserved     unit.GPUs
}

// Request returns the numbers that a quota is evaluated with.
func (a Applicant) Request() quota.Request {
	return quota.Request{
		Now: a.Now, WaitingSince: a.WaitingSince, GPUs: a.GPUs, Guarantee: a.Guarantee, Exposure: a.Exposure,
		Capacity: a.Pool.Capacity, OwnerDemand: a.OwnerDemand, Reserved: a.Reserved,
	}
}

// ForTeams adds fair share, time-slicing, planned starts and debug jobs to a policy. Any part that the
// config switches off is then replaced by that of Plain.
func (p Policy) ForTeams(c config.Config) Policy {
	plain := Plain()
	p.FairShare, p.Slicing = c.Uses(config.FairShare), c.Uses(config.Slicing)
	p.PlannedStarts, p.Debug = c.Uses(config.PlannedStarts), c.Uses(config.Debug)
	if !c.Uses(config.Order) {
		p.Order = plain.Order
	}
	if !c.Uses(config.Packing) {
		p.Place = plain.Place
	}
	if !c.Uses(config.Victims) {
		p.Victims = plain.Victims
	}
	return p
}

// Compare orders any two waiting jobs: by class, with debug jobs and then those whose planned starts
// are due ahead in it, then by their users' standings where the class goes by those, and then as
// the policy likes.
func (p *Policy) Compare(a, b Waiting) int {
	if p.InLine {
		return p.Order(a, b)
	}
	if order := cmp.Compare(a.tier(), b.tier()); order != 0 {
		return order
	}
	if p.ByStanding(a.Class) {
		if order := a.Place.Compare(b.Place); order != 0 {
			return order
		}
	}
	return p.Order(a, b)
}

// NextBackfill returns the first time, from now on, when a job may pass one that must wait.
func (p *Policy) NextBackfill(now time.Time) time.Time {
	if p.BackfillEvery == 0 {
		return now
	}
	return now.Add(p.BackfillEvery - 1).Truncate(p.BackfillEvery)
}

// ByStanding reports whether jobs of a class go in the order of fair share.
func (p *Policy) ByStanding(class work.Class) bool {
	return p.FairShare && (class == work.Budgeted || class == work.Unallocated)
}

func (w Waiting) tier() int {
	switch tier := 3 * int(w.Class); {
	case w.AsDebug:
		return tier - 2
	case w.Due:
		return tier - 1
	default:
		return tier
	}
}

// OldestFirst orders jobs by their turn.
func OldestFirst(a, b Waiting) int { return a.Turn.Compare(b.Turn) }

// Plain makes the four choices as clusters commonly do.
func Plain() Policy {
	firstFit := func(work.Shape, cluster.Profile) fit.Rank { return fit.Rank{} }
	return Policy{
		Order: OldestFirst, Admit: Everything, Place: fit.Packer{Prefer: firstFit}, Victims: fit.EarliestFirst,
	}
}

// Everything lends the whole pool.
func Everything(a Applicant) quota.Limit { return quota.Limit{GPUs: a.Pool.Capacity} }
