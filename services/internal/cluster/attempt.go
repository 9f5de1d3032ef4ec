package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const quickLoss = 10 * time.Minute

// An Attempt is one placement of a job. It has its slots until all its workers are gone.
type Attempt struct {
	ID        work.AttemptID
	Job       *Job
	Slots     []work.Slot // by rank
	PlacedAt  time.Time
	StartedAt time.Time // zero until all workers run
	Stop      *Stop     // nil until it is told to stop
}

// A Stop is the order that ends an attempt. Only the first counts.
type Stop struct {
	Outcome  work.Outcome
	Reason   string
	NoticeAt time.Time // of the order, or the lost node's last heartbeat
	KillAt   time.Time
	ExitCode work.ExitCode
}

// Started reports whether all its workers have been running.
func (a *Attempt) Started() bool { return !a.StartedAt.IsZero() }

// Nodes returns the nodes that it is on, each once.
func (a *Attempt) Nodes() []work.NodeName {
	nodes := make([]work.NodeName, len(a.Slots))
	for i, slot := range a.Slots {
		nodes[i] = slot.Node
	}
	return slices.Compact(nodes)
}

// SlotsOn returns its slots on one node, which are always adjacent.
func (a *Attempt) SlotsOn(node work.NodeName) []work.Slot {
	first := slices.IndexFunc(a.Slots, func(s work.Slot) bool { return s.Node == node })
	if first < 0 {
		return nil
	}
	end := first + 1
	for end < len(a.Slots) && a.Slots[end].Node == node {
		end++
	}
	return a.Slots[first:end]
}

// Protected reports whether the attempt's protection has yet to run out.
func (a *Attempt) Protected(now time.Time) bool {
	switch a.Job.Class {
	case work.HP:
		return true
	case work.Unallocated:
		return false
	default:
		return !a.Started() || now.Before(a.StartedAt.Add(a.Job.Protection))
	}
}

// InsideGuarantee reports whether evicting the attempt now would break a guarantee.
// A guarantee runs from the start, so one that has not begun cannot be broken.
func (a *Attempt) InsideGuarantee(now time.Time) bool {
	return a.Job.Class == work.Spot && a.Started() && a.Protected(now)
}

// YieldsTo reports whether a job of some class may evict the attempt now. Only a better class
// may, and only once protection has run out, except that a guarantee does not bind hp.
func (a *Attempt) YieldsTo(class work.Class, now time.Time) bool {
	if class >= a.Job.Class {
		return false
	}
	return !a.Protected(now) || (a.Job.Class == work.Spot && class == work.HP)
}

func (s *State) place(at time.Time, j *Job, e event.AttemptPlaced) error {
	pool, err := s.checkSlots(e.Slots)
	if err != nil {
		return err
	}
	if (!j.Queued() && j.Hold == nil) || e.Attempt.Number != j.Attempts+1 {
		return errOutOfTurn
	}
	s.dequeue(j)
	s.dropHold(j)
	a := &Attempt{ID: e.Attempt, Job: j, Slots: e.Slots, PlacedAt: at}
	j.Attempt, j.Pool = a, pool
	j.Attempts++
	s.onNodes(a.Slots, func(n *Node, slot work.Slot) {
		n.Now.Take(slot)
		n.reserve(j.Class, slot)
		n.Attempts = including(n.Attempts, a)
	})
	return nil
}

func (s *State) changeAttempt(at time.Time, j *Job, e event.Event) error {
	a := j.Attempt
	if a == nil {
		return errOutOfTurn
	}
	switch e := e.(type) {
	case event.AttemptStarted:
		if e.Attempt != a.ID || a.Started() {
			return errOutOfTurn
		}
		a.StartedAt, j.LaunchFailures = e.At, 0
	case event.AttemptEvicted:
		reason := fmt.Sprintf("evicted for job %d", e.For)
		return s.stop(a, e.Attempt, Stop{Outcome: work.Evicted, Reason: reason, NoticeAt: at, KillAt: e.KillAt, ExitCode: work.NoExitCode})
	case event.AttemptStopOrdered:
		if !e.LastHeartbeat.IsZero() {
			at = e.LastHeartbeat
		}
		return s.stop(a, e.Attempt, Stop{Outcome: e.Outcome, Reason: e.Reason, NoticeAt: at, KillAt: e.KillAt, ExitCode: e.ExitCode})
	case event.AttemptEnded:
		if e.Attempt != a.ID {
			return errOutOfTurn
		}
		s.end(a, e.Run)
	}
	return nil
}

func (s *State) stop(a *Attempt, id work.AttemptID, stop Stop) error {
	if id != a.ID || a.Stop != nil {
		return errOutOfTurn
	}
	a.Stop = &stop
	s.onNodes(a.Slots, func(n *Node, slot work.Slot) { n.forgo(a.Job.Class, slot) })
	return nil
}

func (s *State) end(a *Attempt, run work.Run) {
	j := a.Job
	s.onNodes(a.Slots, func(n *Node, slot work.Slot) {
		n.Now.Give(slot)
		if a.Stop == nil {
			n.forgo(j.Class, slot)
		}
		n.Attempts = without(n.Attempts, a)
	})
	switch {
	case run.Outcome == work.LaunchFailed:
		j.LaunchFailures++
	case j.Class == work.Spot && run.Outcome == work.Evicted:
		j.Pool.SpotEvicted++
	case j.Class == work.Spot && run.Ran():
		j.Pool.SpotCompleted++
	}
	if j.QuickLosses++; run.Outcome != work.NodeLost || run.Used() >= quickLoss {
		j.QuickLosses = 0
	}
	j.Attempt, j.Pool, j.Ran = nil, j.home, j.Ran+run.Used()
}
