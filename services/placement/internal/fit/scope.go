package fit

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A scope is the nodes to which one try at placing a gang keeps: those of one group in the topology
// that it requires, and of one in a topology that it would like.
type scope struct {
	liked  work.Topology
	groups groups
	nodes  []*cluster.Node
	idle   int // workers
}

type groups struct{ required, liked work.Group }

func (need *Need) groupsOf(node *cluster.Node, liked work.Topology) (g groups, inBoth bool) {
	required, inRequired := node.Group(need.Shape.Within)
	other, inOther := node.Group(liked)
	return groups{required, other}, inRequired && inOther
}

// scopes divides some nodes, keeping their order.
func (need *Need) scopes(nodes []*cluster.Node, liked work.Topology) (all []*scope) {
	known := map[groups]*scope{}
	var s *scope
	for _, node := range nodes {
		g, inBoth := need.groupsOf(node, liked)
		if !inBoth {
			continue
		}
		if s == nil || s.groups != g { // neighbours are mostly in one
			s = known[g]
			if s == nil {
				s = &scope{liked: liked, groups: g}
				known[g], all = s, append(all, s)
			}
		}
		s.nodes = append(s.nodes, node)
	}
	return all
}

// excludes reports whether the job's labels, lists of nodes or bridge, a suspicion or the scope being tried rule a
// node out.
func (need *Need) excludes(node *cluster.Node) bool {
	return !need.Shape.Reaches(&node.Traits) ||
		((need.scope != nil || need.Shape.Labels != "" || need.Shape.ListsNodes() || need.Avoided != "") &&
			!need.includes(node))
}

func (need *Need) includes(node *cluster.Node) bool {
	if need.scope != nil {
		if g, inBoth := need.groupsOf(node, need.scope.liked); !inBoth || g != need.scope.groups {
			return false
		}
	}
	return node.Labels.Include(need.Shape.Labels) && need.Shape.Permits(node.Node) && !need.Avoided.Has(node.Node)
}

// inScope returns the pool's nodes, or those of the scope being tried.
func (need *Need) inScope() []*cluster.Node {
	if need.scope != nil {
		return need.scope.nodes
	}
	return need.Pool.Nodes
}

// fallbacks lists what a job that prefers a topology settles for, the best first.
var fallbacks = [...][]work.Topology{
	work.Anywhere: {work.Anywhere},
	work.Rack:     {work.Rack, work.Domain, work.Anywhere},
	work.Domain:   {work.Domain, work.Anywhere},
}

// IdleWithin is Idle for a job with all that it requires and prefers of the topology. Of the groups
// that hold it, it takes the one with the least idle room, which keeps the others for larger gangs.
func IdleWithin(need Need, packer Packer) Fit {
	if need.Shape.Within == work.Anywhere && need.Shape.Prefer == work.Anywhere {
		return idleLinked(need, packer)
	}
	if Idle(need, packer).Slots == nil {
		return Fit{}
	}
	for fallback, liked := range fallbacks[need.Shape.Prefer] {
		for _, s := range need.roomyScopes(liked) {
			in := need
			in.scope = s
			if fit := idleLinked(in, packer); fit.Slots != nil {
				fit.fallback = fallback
				return fit
			}
		}
	}
	return Fit{}
}

// roomyScopes returns those that have idle room for the job, the tightest first.
func (need *Need) roomyScopes(liked work.Topology) []*scope {
	all := need.scopes(need.Pool.Nodes, liked)
	var room cluster.Room
	for _, s := range all {
		for _, node := range s.nodes {
			if node.TakesWork() && !node.ClosedTo(need.Shape.Class, need.Now) {
				need.view(&room, node, &node.Open)
				s.idle += min(room.Fits(need.Shape.Worker.On(node.Size)), need.allowance(node))
			}
		}
	}
	all = slices.DeleteFunc(all, func(s *scope) bool { return s.idle < need.Shape.Workers })
	slices.SortStableFunc(all, func(a, b *scope) int { return cmp.Compare(a.idle, b.idle) })
	return all
}

// VictimsWithin makes room in the group where that costs least, if the job requires one.
// What it only prefers counts for nothing here.
func VictimsWithin(need Need, victims func(Need) *Plan) (best *Plan) {
	if need.Shape.Within == work.Anywhere {
		return victims(need)
	}
	if !mightFit(need) {
		return nil
	}
	scopes := need.scopes(need.Nodes, work.Anywhere)
	for _, s := range scopes {
		need.scope, need.Nodes, need.otherScopes = s, s.nodes, len(scopes)-1
		p := victims(need)
		if p == nil {
			continue
		}
		if best == nil || cmp.Or(p.Compare(best), len(p.Victims)-len(best.Victims)) < 0 {
			best, p = p, best
		}
		if p != nil && (best.NextBest == event.NoAlternative || p.Cost < best.NextBest) {
			best.passOver(p.Cost, p.Victims)
		}
	}
	return best
}

// PlanStartWithin is PlanStart in the group that will be ready first, if the job requires one.
func PlanStartWithin(need Need, may func(*cluster.Node) bool) (best *PlannedStart) {
	if need.Shape.Within == work.Anywhere {
		return PlanStart(need, may)
	}
	for _, s := range need.scopes(need.Pool.Nodes, work.Anywhere) {
		need.scope = s
		if r := PlanStart(need, may); r != nil && (best == nil || r.DueAt.Before(best.DueAt)) {
			best = r
		}
	}
	return best
}
