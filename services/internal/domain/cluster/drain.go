package cluster

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Drain is an order to empty a node. It stands until the node is resumed.
type Drain struct {
	event.NodeDrainOrdered
	// Began is false while it is only planned.
	Began bool
}

// Draining reports whether the node takes no new work because it is being emptied, or has been.
func (n *Node) Draining() bool { return n.Drain != nil && n.Drain.Began }

// PlannedDrains returns the nodes whose drains have yet to begin.
func (s *State) PlannedDrains() []*Node { return s.plannedDrains }

// NoticeAt returns when the drain tells an attempt to leave: as its protection ends, or so that its
// notice is up by the deadline. The zero time is never.
func (d *Drain) NoticeAt(a *Attempt, now time.Time) time.Time {
	var at time.Time
	if !d.LetsFinish {
		at = a.ProtectedUntil(now)
	}
	if !d.Deadline.IsZero() {
		at = unit.Earlier(at, d.Deadline.Add(-a.Job.Notice))
	}
	if at.IsZero() {
		return at
	}
	return unit.Later(at, d.BeginsAt)
}

// GoneBy returns when an attempt will have left at the latest. The zero time is when it pleases.
func (d *Drain) GoneBy(a *Attempt, now time.Time) time.Time {
	if a.Stop != nil {
		return a.Stop.KillAt
	}
	notice := unit.Earlier(d.NoticeAt(a, now), a.TimeLimitAt(now))
	if notice.IsZero() {
		return notice
	}
	gone := unit.Later(notice, now).Add(a.Job.Notice)
	if d.Deadline.IsZero() {
		return gone
	}
	return unit.Earlier(gone, unit.Later(now, d.Deadline))
}

func (s *State) setDrain(at time.Time, name work.NodeName, change func(*Drain) *Drain) error {
	n := s.nodeByName[name]
	if n == nil {
		return fmt.Errorf("node %s has not joined", name)
	}
	n.Drain, s.plannedDrains = change(n.Drain), without(s.plannedDrains, n)
	if n.Drain != nil && !n.Drain.Began {
		s.plannedDrains = append(s.plannedDrains, n)
	}
	n.pool.refile(n)
	n.pool.reshape(at)
	return nil
}

func (s *State) beginDrain(at time.Time, name work.NodeName) error {
	if n := s.nodeByName[name]; n != nil && n.Drain == nil {
		return fmt.Errorf("node %s has no drain to begin", name)
	}
	return s.setDrain(at, name, func(d *Drain) *Drain { return &Drain{d.NodeDrainOrdered, true} })
}
