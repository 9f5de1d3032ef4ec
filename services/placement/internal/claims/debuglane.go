package claims

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// The debugLane keeps a few devices of a pool from budgeted jobs, for debug jobs, since on a full
// cluster everything else may be protected for hours. Other classes may use them.
type debugLane struct{}

func (debugLane) prepare(v *View) (first int) {
	if v.job.Class != work.Budgeted || v.job.GPUs() == 0 || v.reservation != nil {
		return noNode
	}
	v.lane, first = v.Planner.Lane(v.pool), noNode
	for _, end := range v.lane {
		first = min(first, end.node.Order())
	}
	return first
}

func (debugLane) on(v *View, n *cluster.Node) claim {
	if v.lane.devicesOn(n) == 0 {
		return claim{}
	}
	return claim{
		devices: func(v *View, n *cluster.Node, room *cluster.Room) { v.lane.Narrow(n, room) },
		admits:  (*View).mayUseLane,
	}
}

func (v *View) mayUseLane(*cluster.Node) bool {
	if !v.knowsLane {
		v.inLane, v.knowsLane = v.asDebug || v.lane.bars(v.pool, v.job.Shape), true
	}
	return v.inLane
}

func (debugLane) verdict(*View, *cluster.Node) why.Verdict { return why.DebugLane }

// A Lane is where a pool's debug lane lies.
type Lane []laneEnd

// A laneEnd is the last so many devices of a node.
type laneEnd struct {
	node    *cluster.Node
	devices int
}

// LaneOf puts the lane on the pool's last nodes that have no hp work, which would never leave it, and no reservation
// that has begun.
func LaneOf(pool *cluster.Pool, rules config.DebugRules) (lane Lane) {
	if pool.Capacity < rules.LaneMinPool {
		return nil
	}
	missing := rules.Lane.Devices()
	for _, n := range slices.Backward(pool.Nodes) {
		if missing == 0 {
			break
		}
		reserved := len(n.Reservations) > 0 && n.Reservations[0].Active
		if n.TakesWork() && n.Staying(work.HP) == 0 && !reserved {
			lane = append(lane, laneEnd{n, min(missing, len(n.Devices))})
			missing -= lane[len(lane)-1].devices
		}
	}
	return lane
}

// bars reports whether a job could never start in the pool if it kept out of the lane.
func (l Lane) bars(pool *cluster.Pool, shape work.Shape) bool {
	if pool.TellsApart(&shape) {
		return pool.Count(shape, shape.Workers, func(n *cluster.Node) int {
			return l.leaves(n, shape.Worker)
		}) < shape.Workers
	}
	workers := pool.ReadyCouldHold(shape)
	for _, end := range l {
		workers -= shape.OnOneNode(end.node.CouldHold(shape.Worker)) - shape.OnOneNode(l.leaves(end.node, shape.Worker))
	}
	return workers < shape.Workers
}

// leaves returns how many such workers a node could take outside the lane, if it were empty.
func (l Lane) leaves(node *cluster.Node, worker work.Resources) int {
	switch {
	case !node.TakesWork():
		return 0
	case l.devicesOn(node) == 0:
		return node.CouldHold(worker)
	}
	room := node.EmptyRoom()
	l.Narrow(node, &room)
	return room.Fits(worker.On(node.Size))
}

// Narrow takes the lane out of a room of a node.
func (l Lane) Narrow(node *cluster.Node, room *cluster.Room) {
	for i := range l.devicesOn(node) {
		room.Devices[len(room.Devices)-1-i] -= unit.GPU
	}
}

func (l Lane) devicesOn(node *cluster.Node) int {
	for _, end := range l {
		if end.node == node {
			return end.devices
		}
	}
	return 0
}
