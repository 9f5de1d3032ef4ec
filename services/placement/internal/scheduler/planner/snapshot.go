package planner

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/runtimes"
)

// A Snapshot is what a planner has learned from the log.
type Snapshot struct {
	RunTimes                runtimes.Memory
	RecentJobs, PendingJobs []work.Shape // of the packing score's mix
	History                 policy.History
}

// Snapshot returns what the planner has learned.
func (p *Planner) Snapshot() Snapshot {
	recent, pending := p.mix.Jobs()
	return Snapshot{RunTimes: p.runTimes, RecentJobs: recent, PendingJobs: pending, History: p.history}
}

// Restore gives a new planner what another had learned.
func (p *Planner) Restore(saved Snapshot) {
	p.runTimes, p.history = saved.RunTimes, saved.History
	p.mix.Restore(saved.RecentJobs, saved.PendingJobs)
}
