package fit

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Lane is the few devices of a pool that budgeted jobs leave to debug jobs, since on a full
// cluster everything else may be protected for hours. Other classes may use them.
type Lane []laneEnd

// A laneEnd is the last so many devices of a node.
type laneEnd struct {
	node    *cluster.Node
	devices int
}

// LaneOf puts the lane on the pool's last nodes that have no hp work, which would never leave it.
func LaneOf(pool *cluster.Pool, rules config.DebugRules) (lane Lane) {
	if pool.Capacity < rules.LaneMinPool {
		return nil
	}
	missing := rules.Lane.Devices()
	for _, n := range slices.Backward(pool.Nodes) {
		if missing == 0 {
			break
		}
		if n.TakesWork() && n.Staying(work.HP) == 0 {
			lane = append(lane, laneEnd{n, min(missing, len(n.Devices))})
			missing -= lane[len(lane)-1].devices
		}
	}
	return lane
}

// Bars reports whether a job could never start in the pool if it kept out of the lane.
func (l Lane) Bars(pool *cluster.Pool, shape work.Shape) bool {
	if shape.Selective() {
		return pool.Count(shape, shape.Workers, func(n *cluster.Node) int {
			return l.leaves(n, shape.Worker)
		}) < shape.Workers
	}
	workers := pool.ReadyCouldHold(shape)
	for _, end := range l {
		workers -= end.node.CouldHold(shape.Worker) - l.leaves(end.node, shape.Worker)
	}
	return workers < shape.Workers
}

// leaves returns how many such workers a node could take outside the lane, if it were empty.
func (l Lane) leaves(node *cluster.Node, worker work.Resources) int {
	switch {
	case !node.TakesWork():
		return 0
	case !l.crosses(node):
		return node.CouldHold(worker)
	}
	room := node.EmptyRoom()
	l.close(node, &room)
	return room.Fits(worker.On(node.Size))
}

func (l Lane) crosses(node *cluster.Node) bool {
	return slices.ContainsFunc(l, func(end laneEnd) bool { return end.node == node })
}

// close takes the lane's devices out of a room, so that they stay taken whoever leaves them.
func (l Lane) close(node *cluster.Node, room *cluster.Room) {
	for _, end := range l {
		if end.node == node {
			for i := range end.devices {
				room.Devices[len(room.Devices)-1-i] -= unit.GPU
			}
		}
	}
}
