// Package claims keeps GPUs for later. A hold keeps the very GPUs that a job will start on, a reservation
// keeps room on some nodes from a due time, and a drain keeps a whole node empty.
package claims

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// Claims is the part of placement that ends holds and reservations, and runs drains.
type Claims struct {
	*commit.Builder
}

// New returns the claims of an empty log.
func New(b *commit.Builder) *Claims { return &Claims{Builder: b} }

// ReleaseAll makes the jobs that have a hold or a reservation on a node look again.
func (c *Claims) ReleaseAll(n *cluster.Node, why string) {
	c.ReleaseHolds(n, why)
	if n.Reserved != nil {
		c.DropReservation(n.Reserved, "node "+string(n.Node)+" "+why)
	}
}

// ReleaseHolds makes the jobs that have a hold on a node look again.
func (c *Claims) ReleaseHolds(n *cluster.Node, why string) {
	for _, j := range slices.Clone(n.Holds) {
		c.Emit(event.HoldReleased{Job: j.ID, Reason: "node " + string(n.Node) + " " + why})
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

// DropReservation ends a reservation.
func (c *Claims) DropReservation(r *cluster.Reservation, reason string) {
	c.Emit(event.ReservationDropped{Job: r.Job.ID, Reason: reason})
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
