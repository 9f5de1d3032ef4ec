// Package planner decides what one waiting job could get now: idle GPUs, GPUs that other jobs must be evicted from, or
// nothing. It changes no state, so a scheduling round can act on its decisions and package explain can describe them.
package planner

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/runtimes"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/demand"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/registry"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/expect"
)

// ReviewEvery is how often a planned start that rests on estimates looks for better nodes.
const ReviewEvery = 10 * time.Minute

// A Planner has the policy in force, and what that has learnt from the log.
type Planner struct {
	*commit.Builder
	Policy policy.Policy
	Cache  Cache
	// DeepBacklog is whether so many queues wait that a good choice must do in place of the best.
	DeepBacklog bool
	// OnlyNodes limits the search for a budgeted job's victims, during a quick round.
	OnlyNodes func(*cluster.Pool) []*cluster.Node
	// Effort counts the nodes that have been searched, so that a round knows when to pause.
	Effort int

	demand  *demand.Sampler
	learnt  runtimes.Model
	mix     packing.Mix
	history policy.History
}

// New returns the planner of an empty log.
func New(b *commit.Builder, d *demand.Sampler) *Planner {
	return &Planner{Builder: b, Cache: Cache{}, demand: d}
}

// loadPolicy makes the policy that the config in force names.
func (p *Planner) loadPolicy() {
	p.Policy = registry.New(policy.Inputs{Config: p.State.Config, State: p.State, Mix: &p.mix, History: &p.history})
}

// noRunTimes is the model of a policy that learns none.
var noRunTimes runtimes.Model

func (p *Planner) runTimes() *runtimes.Model {
	if p.Policy.IgnoresHistory {
		return &noRunTimes
	}
	return &p.learnt
}

// Apply folds an event, after the cluster's state has.
func (p *Planner) Apply(e event.Event) {
	switch e := e.(type) {
	case event.ConfigApplied:
		p.history = policy.History{Setbacks: map[work.JobID]time.Duration{}}
		p.loadPolicy()
	case event.JobSubmitted:
		p.mix.Learn(p.State.Job(e.Job).Shape)
	case event.RunTimesPublished:
		p.learnt.Apply(e.Update)
	}
	if s := p.Policy.Scheduler; s != nil && event.JobOf(e) != 0 {
		s.Note(event.JobOf(e), e)
	}
}

// IsDue reports whether there is a planned start, and its nodes are ready.
func (p *Planner) IsDue(r *cluster.PlannedStart) bool { return r != nil && !p.ReadyAt(r).After(p.Now) }

// Waiting returns a job with all that the policy orders it by.
func (p *Planner) Waiting(j *cluster.Job) policy.Waiting {
	w := policy.Waiting{Job: j, AsDebug: p.GoesFirst(j), Exposure: 1}
	w.Aged = p.Policy.Foresees && p.Now.Sub(j.WaitingSince) >= p.State.Config.Jobs.Ageing
	if p.Policy.ByStanding(j.Class) {
		w.Place = p.Standings(j.Pool, j.Class).PlaceOf(j)
	}
	if j.Class == work.Spot && p.State.Config.Uses(config.RunTimes) {
		w.Exposure = expect.Exposure(p.runTimes(), j)
	}
	return w
}

// Compare is the order of a lineup, for two jobs.
func (p *Planner) Compare(a, b policy.Waiting) int {
	if a.SameUser(b.Job) && a.Class == b.Class && a.AsDebug == b.AsDebug && a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	return p.Policy.Compare(a, b)
}
