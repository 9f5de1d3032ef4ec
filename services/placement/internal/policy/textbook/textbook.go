// Package textbook holds the policies from queueing theory that Ebb is measured against: easy, srpt and serverfilling.
// They ignore classes, standings and priorities, and rely on users' estimates of run time. They read the cluster's
// state and do not change it.
package textbook

import (
	"cmp"
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
)

// defaultEstimate stands in for a job that has neither an estimate nor a time limit.
const defaultEstimate = time.Hour

// A scheduler is one of the policies, with the jobs that wait.
type scheduler struct {
	*policy.History
	state   *cluster.State
	name    config.Policy
	waiting backlog
}

// EASY starts jobs in order, but lets a job pass the first if it is not expected to delay it.
func EASY(in policy.Inputs) policy.Policy {
	s := newScheduler(in, config.EASY)
	p := s.asPolicy()
	p.Weigh = s.weigh
	return p
}

// SRPT runs the jobs that are expected to end first.
func SRPT(in policy.Inputs) policy.Policy { return newScheduler(in, config.SRPT).asPolicy() }

// ServerFilling is like SRPT, but fills the pool with the largest of those jobs.
func ServerFilling(in policy.Inputs) policy.Policy {
	return newScheduler(in, config.ServerFilling).asPolicy()
}

func newScheduler(in policy.Inputs, name config.Policy) *scheduler {
	s := &scheduler{History: in.History, state: in.State, name: name, waiting: newBacklog()}
	for j := range s.state.Jobs() {
		s.refile(j.ID)
	}
	return s
}

func (s *scheduler) asPolicy() policy.Policy {
	p := policy.Plain()
	p.InLine, p.Scheduler = true, s
	return p
}

// Note implements policy.Scheduler.
func (s *scheduler) Note(id work.JobID, e event.Event) {
	switch e := e.(type) {
	case event.JobSubmitted, event.JobAdmitted, event.JobUpdated:
		s.MayPreempt = true
	case event.JobEnded:
		s.MayPreempt = true
		delete(s.Setbacks, id)
	case event.AttemptEvicted:
		s.Setbacks[id] += e.LostWork + s.state.Config.Jobs.RestartCost
	}
	s.refile(id)
}

func (s *scheduler) refile(id work.JobID) {
	s.waiting.remove(id)
	switch j := s.state.Job(id); {
	case j == nil || !j.Queued():
	case s.name == config.EASY:
		s.waiting.add(j, 0) // by arrival alone
	default:
		s.waiting.add(j, s.remaining(j, time.Time{}))
	}
}

// Round implements policy.Scheduler.
func (s *scheduler) Round(now time.Time) iter.Seq[policy.Start] {
	if s.name == config.EASY {
		return s.backfill(now)
	}
	return func(yield func(policy.Start) bool) {
		for _, start := range s.preempt(now) {
			if !yield(start) {
				return
			}
		}
		s.MayPreempt = false
	}
}

// remaining is how much longer a job is expected to run. An overdue one is expected to end now.
func (s *scheduler) remaining(j *cluster.Job, now time.Time) time.Duration {
	left := cmp.Or(j.Estimate, j.TimeLimit, defaultEstimate) + s.Setbacks[j.ID] - j.Ran
	if a := j.Attempt; a != nil && a.Started() {
		left -= now.Sub(a.StartedAt)
	}
	return max(0, left)
}
