package fit

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
)

// A Need is a job's call for room in a pool, with the rights that it has there.
type Need struct {
	Now    time.Time
	Pool   *cluster.Pool
	Shape  work.Shape
	Prices rating.PriceList
	// Nodes are those of the pool where evicting might help. See Loose.
	Nodes []*cluster.Node
	// These three, and the shape, are the job's eviction.Rights.
	KeepGuarantees, BreakMinRuntimes bool
	Displaces                        eviction.Displacement
	// Claims is what is kept from the job for later.
	Claims *claims.View
	// Avoided are the nodes that are suspect for the job's user.
	Avoided work.NodeSet
	// Scattering is added to the cost of evicting for one worker that is smaller than a node, for each GPU of its node
	// that no owner has.
	Scattering money.Micros
	// Estimating is whether attempts are taken to leave when they are expected to.
	Estimating bool

	scope       *scope // nil for the whole pool
	otherScopes int    // that are searched for victims too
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

// Rights returns what the job may do to make room.
func (need *Need) Rights() eviction.Rights {
	return eviction.Rights{
		Class: need.Shape.Class, WantsGPUs: need.Shape.Worker.GPUs > 0, KeepGuarantees: need.KeepGuarantees,
		BreakMinRuntimes: need.BreakMinRuntimes, Displaces: need.Displaces,
	}
}

func (need *Need) mayEvict(a *cluster.Attempt) bool {
	return need.Rights().Allow(a, need.Now) && !need.Claims.Shields(a)
}

// view copies one of a node's rooms, less the devices that the job must leave alone.
func (need *Need) view(into *cluster.Room, node *cluster.Node, room *cluster.Room) {
	into.CopyFrom(room)
	need.Claims.Narrow(node, into)
}

// barred is the quick part of allowance.
func (need *Need) barred(node *cluster.Node) bool {
	return need.excludes(node) || need.Claims.Bars(node)
}

// allowance returns how many of the job's workers a node may take, given what is planned for it.
func (need *Need) allowance(node *cluster.Node) int {
	if need.excludes(node) {
		return 0
	}
	return need.Shape.OnOneNode(need.Claims.Allowance(node, need.Shape.Worker))
}
