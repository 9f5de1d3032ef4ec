package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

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

	spared []work.JobID // that were there when it was made, and need not make way
}

// Reservations returns those of all pools, the oldest first.
func (s *State) Reservations() []*Reservation { return s.reservations }

// Displaces reports whether a budgeted attempt must make way for the job once its protection has
// ended: it stood worse when the reservation was made, or has been let in since.
func (r *Reservation) Displaces(a *Attempt) bool {
	reserved := func(slot work.Slot) bool { return r.Pool.state.Node(slot.Node).Reserved == r }
	return !r.Trusts(a.Job) && !slices.Contains(r.spared, a.ID.Job) && slices.ContainsFunc(a.Slots, reserved)
}

// Trusts reports whether a job that is let in stays until it ends, however late that makes the
// reservation. Those are hp jobs, and the holder's own where only an estimate let them in.
func (r *Reservation) Trusts(j *Job) bool {
	return j.Class == work.HP || (r.Estimated && j.Class == r.Job.Class && j.SameUser(r.Job))
}

func (s *State) reserve(at time.Time, j *Job, e event.ReservationMade) error {
	if !j.Queued() || len(e.ReservedNodes) == 0 {
		return errOutOfTurn
	}
	r := &Reservation{
		Job: j, ReservedNodes: e.ReservedNodes, MadeAt: at, DueAt: e.DueAt, FirstDueAt: e.DueAt, Estimated: e.Estimated,
	}
	if before := j.Reservation; before != nil && !before.Estimated {
		r.FirstDueAt = before.FirstDueAt
	}
	s.dropReservation(j)
	for _, reserved := range e.ReservedNodes {
		n := s.Node(reserved.Node)
		if n == nil || n.Reserved != nil {
			return fmt.Errorf("node %s has not joined, or is reserved already", reserved.Node)
		}
		r.Pool, n.Reserved, n.ReservedWorkers = n.pool, r, reserved.Workers
		for _, a := range n.Attempts {
			if !slices.Contains(e.Displaces, a.ID) {
				r.spared = append(r.spared, a.ID.Job)
			}
		}
		for _, held := range n.Holds {
			r.spared = append(r.spared, held.ID)
		}
	}
	j.Reservation, s.reservations = r, append(s.reservations, r)
	return nil
}

func (s *State) dropReservation(j *Job) {
	if j.Reservation == nil {
		return
	}
	for _, reserved := range j.Reservation.ReservedNodes {
		n := s.Node(reserved.Node)
		n.Reserved, n.ReservedWorkers = nil, 0
	}
	s.reservations, j.Reservation = without(s.reservations, j.Reservation), nil
}
