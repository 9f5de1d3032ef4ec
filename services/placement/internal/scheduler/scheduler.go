// Package scheduler runs rounds. A round puts the waiting jobs in the policy's order, asks the planner
// what each could have, and then starts it, evicts for it or plans its start.
package scheduler

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// Scheduler is the part of placement that runs rounds, and knows when the next is needed.
type Scheduler struct {
	*commit.Builder
	// DeepBacklog is the number of queues above which most rounds are quick ones.
	DeepBacklog int
	// SliceEffort is how much of a full round is done at a time behind a deep backlog.
	SliceEffort int

	planner      *planner.Planner
	claims       *claims.Claims
	startPlanner startPlanner

	needsFullRound bool
	arrivals       []*cluster.Job // since the last round, if nothing else has changed
	patient        []*cluster.Job // that have waited to evict since the last full round
	nextRound      time.Time      // when waiting alone may let a job start
	sweep          *sweep         // the full round that is under way, or nil
	backlog        backlogIndex
	quick          bool // whether a quick round is under way

	// Of the last round:
	limitWaits LimitWaits
	roundAt    time.Time
	roundCache planner.Cache
	cacheAt    time.Time // when roundCache was empty
}

// New returns the scheduler of an empty log.
func New(b *commit.Builder, p *planner.Planner, c *claims.Claims) *Scheduler {
	return &Scheduler{
		Builder: b, DeepBacklog: deepBacklog, SliceEffort: sliceEffort, planner: p, claims: c,
		startPlanner: startPlanner{Builder: b, planner: p, claims: c, reviewedAt: map[work.JobID]time.Time{}},
	}
}

// Apply notes what kind of round an event calls for, after the state and the planner have folded it.
func (s *Scheduler) Apply(e event.Event) {
	switch e := e.(type) {
	case event.ConfigApplied, event.JobDeferred, event.JobUpdated, event.EligibilityChanged, event.HoldReleased,
		event.NodeJoined, event.NodeReturned, event.NodeWithdrawn, event.NodeResized, event.NodeTraitsChanged,
		event.NodeDrainOrdered, event.NodeDrainBegan, event.NodeResumed, event.NodeSuspected, event.SuspicionLifted,
		event.GPUFaulted, event.GPURecovered, event.GPUWithheld, event.GPUReleased, event.IdlenessChanged,
		event.ReservationCreated, event.ReservationMoved, event.ReservationBegan, event.ReservationEnded:
		s.needsFullRound = true
	case event.NodeRemoved:
		s.needsFullRound = true
		s.dropBacklogIndex()
	case event.QuotaPublished, event.CostModelPublished, event.JobEnded:
		s.noteMinorChange()
	case event.JobSubmitted:
		if j := s.State.Job(e.Job); j.Queued() {
			s.arrive(j)
		}
	case event.JobRequeued, event.JobAdmitted:
		if s.noteMinorChange() {
			s.arrive(s.State.Job(event.JobOf(e)))
		}
	case event.AttemptStopOrdered:
		s.NoteFreed(s.State.Job(e.Attempt.Job).Attempt.Nodes())
	case event.AttemptEnded:
		s.NoteFreed(e.Nodes)
		s.retryLimited(s.State.Job(e.Attempt.Job).Payer.Root())
	}
}

// Schedule runs a round if one is due, and reports whether it did.
func (s *Scheduler) Schedule() bool {
	s.needsFullRound = s.needsFullRound || s.Reached(s.nextRound)
	if !s.HasNews() {
		return false
	}
	s.round()
	s.nextRound = unit.Earlier(s.nextRound, unit.Earlier(s.nextRelief(), s.claims.Next()))
	return true
}

// InRound reports whether a full round has slices left.
func (s *Scheduler) InRound() bool { return s.sweep != nil }

// HasNews reports whether something has happened that calls for a round.
func (s *Scheduler) HasNews() bool {
	return s.needsFullRound || s.sweep != nil || len(s.arrivals)+len(s.backlog.freed) > 0
}

// NextRound returns when waiting alone may let a job start, or the zero time.
func (s *Scheduler) NextRound() time.Time { return s.nextRound }

// LimitWaits returns the aged jobs that waited for a budget's limit in the last round.
func (s *Scheduler) LimitWaits() LimitWaits { return s.limitWaits }
