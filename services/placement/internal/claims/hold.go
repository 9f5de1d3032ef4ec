package claims

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A hold keeps the very slots that a job will start on, once its victims have gone. It lets in nothing.
type hold struct{}

// on finds nothing to take away, because the cluster's state has already taken holds out of a node's rooms.
func (hold) on(*View, *cluster.Node) claim { return claim{} }

func (hold) verdict(*View, *cluster.Node) why.Verdict { return why.GPUsTaken }

func (hold) tend(c *Claims, r Round) {
	var jobs []*cluster.Job
	if !r.Quick {
		jobs = slices.Clone(c.State.Claims.Holds())
	}
	for _, n := range r.Freed {
		for _, j := range n.Holds {
			if !slices.Contains(jobs, j) {
				jobs = append(jobs, j)
			}
		}
	}
	for _, j := range jobs {
		if c.Cleared(j.Hold) && !c.CommitFull() {
			r.Start(j, j.Hold)
		}
	}
}

func (hold) release(c *Claims, n *cluster.Node, loss Loss) {
	for _, j := range slices.Clone(n.Holds) {
		if loss.affects(j) {
			c.Emit(event.HoldReleased{Job: j.ID, Reason: loss.Reason})
		}
	}
}

// Cleared reports whether everything that was in the slots has gone. A node's slots are adjacent.
func (c *Claims) Cleared(slots []work.Slot) bool {
	var room cluster.Room
	for i, slot := range slots {
		if i == 0 || slot.Node != slots[i-1].Node {
			room.CopyFrom(&c.State.Node(slot.Node).Now)
			room.Floor()
		}
		room.Take(slot)
		if room.Overdrawn() {
			return false
		}
	}
	return true
}

// LeftBy returns when the attempts that are stopping on some slots' nodes will be gone at the latest.
func (c *Claims) LeftBy(slots []work.Slot) time.Time {
	at := c.Now
	for _, slot := range slots {
		for _, a := range c.State.Node(slot.Node).Attempts {
			if a.Stop != nil {
				at = unit.Later(at, a.Stop.KillAt)
			}
		}
	}
	return at
}
