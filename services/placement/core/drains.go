package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Drain orders a node to be emptied, in place of any earlier order. A beginning that is left out,
// or is past, is now.
func (c *Core) Drain(now time.Time, order event.NodeDrainOrdered) error {
	c.now = now
	order.BeginsAt = unit.Later(order.BeginsAt, now)
	switch {
	case c.state.Node(order.Node) == nil:
		return noSuchNode(order.Node)
	case len(order.Reason) > maxReason:
		return refusal.Invalid.Errorf("reason has %d bytes, expected at most %d", len(order.Reason), maxReason)
	case !order.Deadline.IsZero() && order.Deadline.Before(order.BeginsAt):
		return refusal.Invalid.Errorf("the deadline is %s before the drain begins, expected one that is not earlier",
			unit.FormatDuration(order.BeginsAt.Sub(order.Deadline).Round(time.Second)))
	}
	c.emit(order)
	c.shortenNotices(c.state.Node(order.Node))
	c.beginDrains()
	return nil
}

// Resume ends a node's drain, or calls it off. A GPU whose fault persists stays out of service.
func (c *Core) Resume(now time.Time, name work.NodeName, actor string) error {
	c.now = now
	n := c.state.Node(name)
	if n == nil {
		return noSuchNode(name)
	}
	if c.recoverGPUs(n); n.Drain != nil {
		c.emit(event.NodeResumed{Node: name, Actor: actor})
	}
	return nil
}

// RemoveNode takes a node that runs nothing out of the cluster.
func (c *Core) RemoveNode(now time.Time, name work.NodeName, actor string) error {
	c.reach(now)
	n := c.state.Node(name)
	switch {
	case n == nil:
		return noSuchNode(name)
	case len(n.Attempts) > 0:
		return refusal.Unfit.Errorf(
			"node %s still runs job %d; empty it with ebb node drain %[1]s, or if it is dead, run ebb node lost %[1]s", name, n.Attempts[0].ID.Job)
	}
	c.releaseClaims(n, "was removed")
	c.emit(event.NodeRemoved{Node: name, Actor: actor})
	return nil
}

func noSuchNode(name work.NodeName) error {
	return refusal.NotFound.Errorf("there is no node %.130q", name)
}

func (c *Core) nextDrain() (next time.Time) {
	for _, n := range c.state.PlannedDrains() {
		next = unit.Earlier(next, n.Drain.BeginsAt)
	}
	return next
}

func (c *Core) beginDrains() {
	for _, n := range slices.Clone(c.state.PlannedDrains()) {
		if reached(c.now, n.Drain.BeginsAt) && !c.commitFull() {
			c.emit(event.NodeDrainBegan{Node: n.Node})
			c.releaseHolds(n, "is draining")
			c.shortenNotices(n)
		}
	}
}

// shortenNotices holds the attempts that are already stopping to the deadline of the node's drain.
func (c *Core) shortenNotices(n *cluster.Node) {
	deadline := n.Drain.Deadline
	for _, a := range n.Attempts {
		if a.Stop != nil && !deadline.IsZero() && deadline.Before(a.Stop.KillAt) {
			c.emit(event.NoticeShortened{Attempt: a.ID, KillAt: deadline})
		}
	}
}

// drainNotice returns when a drain next tells an attempt to leave, and from which node.
func (c *Core) drainNotice(a *cluster.Attempt, now time.Time) (at time.Time, from *cluster.Node) {
	for _, slot := range a.Slots {
		if n := c.state.Node(slot.Node); n.Draining() {
			if notice := n.Drain.NoticeAt(a, now); !notice.IsZero() && (at.IsZero() || notice.Before(at)) {
				at, from = notice, n
			}
		}
	}
	return at, from
}

func (c *Core) evictForDrain(a *cluster.Attempt, n *cluster.Node) {
	e := c.eviction(a, work.ByDrain, fmt.Sprintf("evicted as node %s is draining", n.Node))
	if a.Protected(c.now) {
		e.Reason = fmt.Sprintf("evicted for the deadline of the drain of node %s", n.Node)
	}
	if !n.Drain.Deadline.IsZero() {
		e.KillAt = unit.Earlier(e.KillAt, unit.Later(c.now, n.Drain.Deadline))
	}
	c.emit(e)
}

// eviction is the notice for an attempt, as far as that does not depend on who takes its place.
func (c *Core) eviction(a *cluster.Attempt, cause work.Cause, reason string) event.AttemptEvicted {
	e := event.AttemptEvicted{Attempt: a.ID, Cause: cause, Reason: reason, KillAt: c.now.Add(a.Job.Notice), Broken: a.InsideGuarantee(c.now)}
	if a.Started() {
		e.LostWork = a.Job.Pool.CostModel().LostWork(a.AsVictim(c.now))
	}
	return e
}
