package view

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Reservations shows the advance reservations that have not ended.
type Reservations struct {
	*Cursor
	state *cluster.State
	paths budgetPaths
}

// List returns them in the order of their starts.
func (v *Reservations) List(c authz.Caller) []*ebbv1.AdvanceReservation {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return codec.Each(v.state.Reservations.All(), func(r *cluster.Reservation) *ebbv1.AdvanceReservation {
		return v.show(c, r)
	})
}

// Get returns one, or nil.
func (v *Reservations) Get(c authz.Caller, name work.ReservationName) *ebbv1.AdvanceReservation {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if r := v.state.Reservations.ByName(name); r != nil {
		return v.show(c, r)
	}
	return nil
}

// show tells everyone which GPUs are taken and when, but only a reservation's own team what it does with them.
func (v *Reservations) show(c authz.Caller, r *cluster.Reservation) *ebbv1.AdvanceReservation {
	shown := &ebbv1.AdvanceReservation{
		Name: string(r.Name), Budget: v.paths[r.Budget], GpuModel: string(r.Pool), Gpus: uint32(r.GPUs),
		StartTime: codec.EncodeTime(r.Start), EndTime: codec.EncodeTime(r.End), Active: r.Active,
		Nodes: codec.Each(r.Nodes, codec.EncodeReservedGPUs), MissingGpus: uint32(v.state.Reservations.Missing(r)),
		FixedNodes: r.FixedNodes, NoLending: r.NoLending, Actor: r.Actor,
	}
	if c.In(v.state.Budgets.ByID(r.Budget), v.state) {
		shown.UsedGpus, shown.Reason = new(r.Used().Float()), r.Reason
	}
	return shown
}
