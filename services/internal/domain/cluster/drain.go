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
func (f *Fleet) PlannedDrains() []*Node { return f.plannedDrains }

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

func (f *Fleet) setDrain(at time.Time, name work.NodeName, drain *Drain) error {
	return f.changeNode(at, name, func(n *Node) {
		n.Drain, f.plannedDrains = drain, without(f.plannedDrains, n)
		if drain != nil && !drain.Began {
			f.plannedDrains = append(f.plannedDrains, n)
		}
	})
}

func (f *Fleet) beginDrain(at time.Time, name work.NodeName) error {
	n := f.byName[name]
	if n == nil || n.Drain == nil {
		return fmt.Errorf("node %s has no drain to begin", name)
	}
	return f.setDrain(at, name, &Drain{n.Drain.NodeDrainOrdered, true})
}
