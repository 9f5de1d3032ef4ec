package claims

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const maxReason = 1024

// Drain orders a node to be emptied, in place of any earlier order. A beginning that is left out,
// or is past, is now.
func (c *Claims) Drain(order event.NodeDrainOrdered) error {
	order.BeginsAt = unit.Later(order.BeginsAt, c.Now)
	switch {
	case c.State.Node(order.Node) == nil:
		return NoSuchNode(order.Node)
	case len(order.Reason) > maxReason:
		return refusal.Invalid.Errorf("reason has %d bytes, expected at most %d", len(order.Reason), maxReason)
	case !order.Deadline.IsZero() && order.Deadline.Before(order.BeginsAt):
		return refusal.Invalid.Errorf("the deadline is %s before the drain begins, expected one that is not earlier",
			unit.FormatDuration(order.BeginsAt.Sub(order.Deadline).Round(time.Second)))
	}
	c.Emit(order)
	c.shortenNotices(c.State.Node(order.Node))
	c.BeginDrains()
	return nil
}

// NextDrain returns when the first planned drain begins, or the zero time.
func (c *Claims) NextDrain() (next time.Time) {
	for _, n := range c.State.PlannedDrains() {
		next = unit.Earlier(next, n.Drain.BeginsAt)
	}
	return next
}

// BeginDrains begins the planned drains whose time has come.
func (c *Claims) BeginDrains() {
	for _, n := range slices.Clone(c.State.PlannedDrains()) {
		if c.Reached(n.Drain.BeginsAt) && !c.CommitFull() {
			c.Emit(event.NodeDrainBegan{Node: n.Node})
			c.ReleaseHolds(n, "is draining")
			c.shortenNotices(n)
		}
	}
}

// shortenNotices holds the attempts that are already stopping to the deadline of the node's drain.
func (c *Claims) shortenNotices(n *cluster.Node) {
	deadline := n.Drain.Deadline
	for _, a := range n.Attempts {
		if a.Stop != nil && !deadline.IsZero() && deadline.Before(a.Stop.KillAt) {
			c.Emit(event.NoticeShortened{Attempt: a.ID, KillAt: deadline})
		}
	}
}

// NoSuchNode is the refusal of an order for a node that is not in the cluster.
func NoSuchNode(name work.NodeName) error {
	return refusal.NotFound.Errorf("there is no node %.130q", name)
}
