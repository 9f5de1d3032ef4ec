package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Claims is the holds and reservations of all pools. Drains are kept by their nodes.
type Claims struct {
	holds        []*Job
	reservations []*Reservation

	fleet *Fleet
}

// Holds returns the jobs that have a hold, the oldest hold first.
func (c *Claims) Holds() []*Job { return c.holds }

// hold keeps slots for a job that has left its queue.
func (c *Claims) hold(j *Job, pool *Pool, slots []work.Slot) {
	j.Hold, j.Pool, j.Workers, c.holds = slots, pool, len(slots), append(c.holds, j)
	c.fleet.onNodes(slots, func(n *Node, slot work.Slot) {
		n.keep(j.Class, slot)
		n.Holds = including(n.Holds, j)
	})
}

func (c *Claims) dropHold(j *Job) {
	if j.Hold == nil {
		return
	}
	c.fleet.onNodes(j.Hold, func(n *Node, slot work.Slot) {
		n.forgo(j.Class, slot)
		n.Holds = without(n.Holds, j)
	})
	j.Hold, j.Pool, j.Workers, j.Debug, c.holds = nil, j.home, j.least, false, without(c.holds, j)
}

// A Reservation keeps room on some nodes for a job that waits for attempts there to leave.
// Unlike a hold it evicts nobody yet, and lets in whatever can leave in time. A node has at most one.
type Reservation struct {
	Job           *Job
	Pool          *Pool
	ReservedNodes []work.ReservedNode
	MadeAt        time.Time
	DueAt         time.Time
	// FirstDueAt is that of the first of the certain reservations that have followed each other.
	FirstDueAt time.Time
	// Estimated is whether DueAt rests on how long jobs are expected to run.
	Estimated bool
	// Spared were there when it was made, and need not make way.
	Spared []work.JobID
}

// Reservations returns those of all pools, the oldest first.
func (c *Claims) Reservations() []*Reservation { return c.reservations }

// Displaces reports whether a budgeted attempt must make way for the job once its protection has
// ended: it stood worse when the reservation was made, or has been let in since.
func (r *Reservation) Displaces(a *Attempt) bool {
	reserved := func(slot work.Slot) bool { return r.Pool.fleet.Node(slot.Node).Reserved == r }
	return !r.Trusts(a.Job) && !slices.Contains(r.Spared, a.ID.Job) && slices.ContainsFunc(a.Slots, reserved)
}

// Trusts reports whether a job that is let in stays until it ends, however late that makes the
// reservation. Those are hp jobs, and the holder's own where only an estimate let them in.
func (r *Reservation) Trusts(j *Job) bool {
	return j.Class == work.HP || (r.Estimated && j.Class == r.Job.Class && j.SameUser(r.Job))
}

func (c *Claims) reserve(at time.Time, j *Job, e event.ReservationMade) error {
	if !j.Queued() || len(e.ReservedNodes) == 0 {
		return errOutOfTurn
	}
	r := &Reservation{
		Job: j, ReservedNodes: e.ReservedNodes, MadeAt: at, DueAt: e.DueAt, FirstDueAt: e.DueAt, Estimated: e.Estimated,
	}
	if before := j.Reservation; before != nil && !before.Estimated {
		r.FirstDueAt = before.FirstDueAt
	}
	c.dropReservation(j)
	if err := c.keep(r); err != nil {
		return err
	}
	for _, reserved := range e.ReservedNodes {
		n := c.fleet.Node(reserved.Node)
		for _, a := range n.Attempts {
			if !slices.Contains(e.Displaces, a.ID) {
				r.Spared = append(r.Spared, a.ID.Job)
			}
		}
		for _, held := range n.Holds {
			r.Spared = append(r.Spared, held.ID)
		}
	}
	return nil
}

func (c *Claims) keep(r *Reservation) error {
	for _, reserved := range r.ReservedNodes {
		n := c.fleet.Node(reserved.Node)
		if n == nil || n.Reserved != nil {
			return fmt.Errorf("node %s has not joined, or is reserved already", reserved.Node)
		}
		r.Pool, n.Reserved, n.ReservedWorkers = n.pool, r, reserved.Workers
	}
	r.Job.Reservation, c.reservations = r, append(c.reservations, r)
	return nil
}

func (c *Claims) dropReservation(j *Job) {
	if j.Reservation == nil {
		return
	}
	for _, reserved := range j.Reservation.ReservedNodes {
		n := c.fleet.Node(reserved.Node)
		n.Reserved, n.ReservedWorkers = nil, 0
	}
	c.reservations, j.Reservation = without(c.reservations, j.Reservation), nil
}
