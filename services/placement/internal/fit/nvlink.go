package fit

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// idleLinked is Idle, but with every worker's GPUs in one island if there is idle room for that.
func idleLinked(need Need, packer Packer) Fit {
	fit := Idle(need, packer)
	if !need.Pool.HasIslands() || !slices.ContainsFunc(fit.Slots, need.Pool.Straddles) {
		return fit
	}
	need.Shape.Worker.NVLink = true
	if linked := Idle(need, packer); linked.Slots != nil {
		return linked
	}
	return fit
}

// spareIslands takes out of a room the devices that a reservation's job will need, if not just any
// will do for it. Leaving it as many others would not be enough.
func (need *Need) spareIslands(node *cluster.Node, room *cluster.Room) {
	r := node.Reserved
	if r == nil || !r.Job.Worker.Linked() || need.Binds == nil || !need.Binds(r) {
		return
	}
	holder := need.ofHolder(r)
	then := holder.roomAt(node, need.Foresight.Due(r))
	for _, slot := range fill(nil, r.Job.Shape, node, &then, node.ReservedWorkers) {
		for _, device := range slot.Devices {
			room.Devices[device] -= unit.GPU
		}
	}
}
