package contract

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// settleReservation gives a job the pool and the start of its reservation, and its budget unless it names one.
func settleReservation(s *cluster.State, r *work.Request) error {
	if r.Reservation == "" || r.Accepted {
		return nil
	}
	reserved := s.Reservations.ByName(r.Reservation)
	if reserved == nil {
		return refusal.Unfit.Errorf("there is no reservation %.130q; ebb reservation list shows them", r.Reservation)
	}
	owner := s.Budgets.ByID(reserved.Budget)
	if implied := impliedBudget(s, r.User); r.Budget == "" && !implied.Under(owner) {
		r.Budget = owner.Path
	}
	switch payer := s.Budgets.ByPath(r.Budget); {
	case payer != nil && !payer.Under(owner):
		return refusal.Unfit.Errorf("reservation %s is for budget %s, not for %s", reserved.Name, owner.Path, payer.Path)
	case !r.Accepts(reserved.Pool):
		return refusal.Unfit.Errorf("gpu_model is %.80q, but the GPUs of reservation %s are %s",
			string(r.Models), reserved.Name, reserved.Pool)
	case !r.BeginAt.Before(reserved.End):
		return refusal.Unfit.Errorf("the job would begin after reservation %s has ended", reserved.Name)
	}
	r.Models, r.ShortModels = work.Models(reserved.Pool), ""
	if r.BeginAt.IsZero() && reserved.Start.After(s.Now()) {
		r.BeginAt = reserved.Start
	}
	return nil
}

// checkReservation refuses a job that could never run in its reservation.
func checkReservation(s *cluster.State, r work.Request, shape work.Shape) error {
	reserved := s.Reservations.ByName(r.Reservation)
	switch {
	case reserved == nil || (r.Accepted && shape.Class != work.Budgeted): // a change of class takes it out
		return nil
	case shape.Class != work.Budgeted:
		return refusal.Unfit.Errorf(
			"the job's class is %s, but a job in a reservation is budgeted, and no other team's job can evict it", shape.Class)
	case s.Reservations.Missing(reserved) > 0 && shape.GPUs() <= reserved.Size():
		return nil // its GPUs are about to change
	}
	fitting := s.Pool(reserved.Pool).Count(shape, shape.Workers, func(n *cluster.Node) int {
		if reserved.DevicesOn(n.Node) == nil {
			return 0
		}
		room := n.EmptyRoom()
		reserved.Confine(n.Node, &room)
		return room.Fits(shape.Worker.On(n.Size))
	})
	if fitting < shape.Workers {
		return refusal.Unfit.Errorf("the job needs %s, but the %d GPUs of reservation %s can hold only %d of "+
			"its workers; ebb reservation list shows the reservation's nodes",
			describeWorkers(shape), reserved.GPUs, reserved.Name, fitting)
	}
	return nil
}
