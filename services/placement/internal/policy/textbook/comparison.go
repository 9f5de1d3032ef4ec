// Package textbook holds the textbook policies that Ebb is measured against: easy, srpt and
// serverfilling. They ignore classes, standings and priorities, and go by users' estimates.
// They read the cluster's state and change nothing in it.
package textbook

import (
	"cmp"
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// defaultEstimate stands in for a job that has neither an estimate nor a time limit.
const defaultEstimate = time.Hour

// A Start is a job's slots, and the attempts that must leave for it.
type Start struct {
	Job     *cluster.Job
	Pool    *cluster.Pool
	Slots   []work.Slot
	Victims []*cluster.Attempt
}

// A Scheduler is one of the policies, with what it keeps between rounds.
type Scheduler struct {
	state   *cluster.State
	policy  config.Policy
	waiting backlog
	// setbacks is the work that evictions have added to each job.
	setbacks map[work.JobID]time.Duration
	// mayPreempt is whether a job has arrived or ended since the last whole round.
	mayPreempt bool
}

// For returns the scheduler of the policy in force, or nil if that is not one of this package's.
func For(state *cluster.State) *Scheduler {
	policy := state.Config.Policy
	if policy != config.EASY && !policy.PreemptsAnyJob() {
		return nil
	}
	s := &Scheduler{state: state, policy: policy, waiting: newBacklog(), setbacks: map[work.JobID]time.Duration{}}
	for j := range state.Jobs() {
		s.refile(j.ID)
	}
	return s
}

// Note must be shown each event of a job, once the state has folded it.
func (s *Scheduler) Note(id work.JobID, e event.Event) {
	switch e := e.(type) {
	case event.JobSubmitted, event.JobAdmitted, event.JobUpdated:
		s.mayPreempt = true
	case event.JobEnded:
		s.mayPreempt = true
		delete(s.setbacks, id)
	case event.AttemptEvicted:
		s.setbacks[id] += e.LostWork + s.state.Config.Jobs.RestartCost
	}
	s.refile(id)
}

func (s *Scheduler) refile(id work.JobID) {
	s.waiting.remove(id)
	switch j := s.state.Job(id); {
	case j == nil || !j.Queued():
	case s.policy == config.EASY:
		s.waiting.add(j, 0) // by arrival alone
	default:
		s.waiting.add(j, s.remaining(j, time.Time{}))
	}
}

// Round yields the jobs that get their GPUs now. Each must be carried out before the next is asked for.
func (s *Scheduler) Round(now time.Time) iter.Seq[Start] {
	if s.policy == config.EASY {
		return s.backfill(now)
	}
	return func(yield func(Start) bool) {
		for _, start := range s.preempt(now) {
			if !yield(start) {
				return
			}
		}
		s.mayPreempt = false
	}
}

// remaining is how much longer a job is expected to run. An overdue one is expected to end now.
func (s *Scheduler) remaining(j *cluster.Job, now time.Time) time.Duration {
	left := cmp.Or(j.Estimate, j.TimeLimit, defaultEstimate) + s.setbacks[j.ID] - j.Ran
	if a := j.Attempt; a != nil && a.Started() {
		left -= now.Sub(a.StartedAt)
	}
	return max(0, left)
}
