package fit

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Need is a job's call for room in a pool, with the rights that it has there.
type Need struct {
	Now    time.Time
	Pool   *cluster.Pool
	Shape  work.Shape
	Prices rating.PriceList
	// Nodes are those of the pool where evicting might help. See Loose.
	Nodes []*cluster.Node
	// These two, and the shape's class, are the job's eviction.Rights.
	KeepGuarantees bool
	Displaces      eviction.Displacement
	// Stay is how long the job could not be made to leave, once it had started.
	Stay time.Duration
	// Binds reports whether the job must leave room for a reservation.
	Binds func(*cluster.Reservation) bool
	// Estimating is whether attempts are taken to leave when Foresight expects them to.
	Estimating bool
	Foresight  Foresight
	// Defers keeps a job from prolonging the sharing of a node that better-placed jobs want whole.
	Defers bool
	// Lane is the pool's, and InLane whether the job may use it.
	Lane   Lane
	InLane bool

	scope *scope // nil for the whole pool
}

// Foresight says what is expected, where nothing is certain.
type Foresight interface {
	End(*cluster.Attempt) time.Time
	Due(*cluster.Reservation) time.Time
}

// Loose returns the nodes that have a GPU which some budgeted job might get now. In a busy pool
// they are few, and every waiting job need not look at the rest.
func Loose(pool *cluster.Pool, now time.Time) (nodes []*cluster.Node) {
	unprotected := func(a *cluster.Attempt) bool { return !a.Protected(now) }
	for _, n := range pool.Nodes {
		if n.TakesWork() && (n.Soon.GPUs() > 0 || slices.ContainsFunc(n.Attempts, unprotected)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (need *Need) rights() eviction.Rights {
	return eviction.Rights{Class: need.Shape.Class, KeepGuarantees: need.KeepGuarantees, Displaces: need.Displaces}
}

func (need *Need) mayEvict(a *cluster.Attempt) bool { return need.rights().Allow(a, need.Now) }

// view copies one of a node's rooms, less the devices that the job must leave alone.
func (need *Need) view(into *cluster.Room, node *cluster.Node, room *cluster.Room) {
	into.CopyFrom(room)
	if !need.InLane {
		need.Lane.close(node, into)
	}
	need.spareIslands(node, into)
}

func (need *Need) outstays(until time.Time) bool { return need.Stay > max(0, until.Sub(need.Now)) }

// binding returns the node's reservation if the job must leave room for it.
func (need *Need) binding(node *cluster.Node) *cluster.Reservation {
	if r := node.Reserved; r != nil && need.Binds(r) {
		return r
	}
	return nil
}

// barred is the quick part of allowance.
func (need *Need) barred(node *cluster.Node) bool {
	if need.excludes(node) || need.outstaysDrain(node) || need.defersOn(node) {
		return true
	}
	r := node.Reserved
	return r != nil && r.Job.Worker.GPUs*unit.GPUs(node.ReservedWorkers)+need.Shape.Worker.GPUs > node.Usable() &&
		need.binding(node) != nil
}

func (need *Need) outstaysDrain(node *cluster.Node) bool {
	return node.Drain != nil && need.outstays(node.Drain.BeginsAt)
}

func (need *Need) defersOn(node *cluster.Node) bool {
	return need.Defers && !need.Lane.crosses(node) && need.prolongs(node)
}

// prolongs reports whether the job would put off the time when a shared node could be cleared.
func (need *Need) prolongs(node *cluster.Node) bool {
	var clearAt time.Time
	if node.Reserved != nil {
		clearAt = node.Reserved.DueAt
	}
	for _, a := range node.Attempts {
		if a.Job.Class == work.HP {
			return false
		}
		clearAt = unit.Later(clearAt, a.ProtectedUntil(need.Now))
	}
	return need.Shape.Worker.GPUs < node.Usable() && need.outstays(clearAt)
}

// allowance returns how many of the job's workers a node may take, given what is planned for it.
func (need *Need) allowance(node *cluster.Node) int {
	if need.barred(node) {
		return 0
	}
	r := need.binding(node)
	if r == nil {
		return cluster.MaxWorkersPerNode
	}
	holder := need.ofHolder(r)
	room, worker := holder.roomAt(node, need.Foresight.Due(r)), r.Job.Worker.On(node.Size)
	if room.Fits(worker) < node.ReservedWorkers {
		return 0
	}
	for range node.ReservedWorkers {
		room.Carve(node.Node, worker)
	}
	return room.Fits(need.Shape.Worker.On(node.Size))
}
