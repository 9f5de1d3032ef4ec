// Package recording turns an event log into a workload for the simulator. It also measures a schedule from its commits,
// so that the same code measures recorded and simulated schedules.
package recording

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/generate"
)

// A Recording is what was done to a cluster, and what the cluster made of it.
type Recording struct {
	// Start is when the cluster got its first config, and End the last moment that is covered.
	Start, End time.Time
	Schedule   *Schedule

	to      time.Time // zero for the end of the log
	state   *cluster.State
	jobs    []*job              // in the order of submission
	byID    map[work.JobID]*job // ids have gaps after a restore or a repair
	paths   map[work.BudgetID]string
	changes []change

	hardware                      map[work.NodeName]work.Inventory // as each first joined
	outages, refits, reservations int
	deferrals, retries, updates   int
}

// Read folds a log. It covers what happened before a time, or all if that is zero, but learns from
// the whole log how much work the jobs had.
func Read(log codec.Commits, to time.Time) (*Recording, error) {
	r := &Recording{
		to: to, state: cluster.New(),
		Schedule: newSchedule(func(e event.JobSubmitted) string { return e.Job.String() }),
		byID:     map[work.JobID]*job{}, paths: map[work.BudgetID]string{},
		hardware: map[work.NodeName]work.Inventory{},
	}
	for commit, err := range log {
		if err != nil {
			return nil, err
		}
		for _, e := range commit.Events {
			if err := r.state.Apply(commit.Time, e); err != nil {
				return nil, fmt.Errorf("commit %d: %w", commit.Position, err)
			}
			r.note(commit.Time, e)
		}
		r.End = unit.Later(r.End, commit.Time)
		if r.covers(commit.Time) {
			r.Schedule.Observe(commit)
		}
		if len(r.jobs) > generate.MaxJobs {
			return nil, refusal.Unfit.Errorf(
				"the log has more than %d jobs, which is the most that a simulation takes; give --to", generate.MaxJobs)
		}
	}
	for _, j := range r.jobs {
		j.cutOff(r.End, r.state.Job(j.id))
	}
	if !r.covers(r.End) {
		r.End = to.Add(-time.Nanosecond)
	}
	return r, nil
}

func (r *Recording) covers(at time.Time) bool { return r.to.IsZero() || at.Before(r.to) }

// note is shown each event once the state has folded it.
func (r *Recording) note(at time.Time, e event.Event) {
	if applied, ok := e.(event.ConfigApplied); ok {
		r.Start = unit.Earlier(r.Start, at)
		for _, b := range applied.Config.Budgets {
			r.paths[b.ID] = b.Path
		}
	}
	if j := r.byID[event.JobOf(e)]; j != nil {
		j.note(at, e, r.state.Config.Jobs)
	}
	if !r.covers(at) {
		return
	}
	if submitted, ok := e.(event.JobSubmitted); ok {
		submitted.Spec = r.state.Job(submitted.Job).Spec // in full, if it is of an array
		j := newJob(at, submitted, r.paths[submitted.Spec.Budget], r.state.Config.Jobs)
		r.jobs, r.byID[j.id] = append(r.jobs, j), j
	}
	r.noteSweep(e)
	r.noteChange(at, e)
}

// noteSweep counts what the simulations leave out.
func (r *Recording) noteSweep(e event.Event) {
	switch e := e.(type) {
	case event.JobSubmitted:
		if e.Deferred {
			r.deferrals++
		}
	case event.JobDeferred:
		r.deferrals++
	case event.JobBackedOff:
		if e.Retry {
			r.retries++
		}
	case event.JobRequeueRequested, event.JobReopened:
		r.retries++
	case event.JobUpdated:
		r.updates++
	}
}
