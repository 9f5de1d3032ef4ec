// Package faults generates a plan of faults from a seed, and injects them into a simulated cluster.
package faults

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/site"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
)

// A Fault is one thing that goes wrong for a while.
type Fault struct {
	Kind      *Kind
	At, Lasts time.Duration
	// Seed decides its target and its size, whichever other faults the plan has.
	Seed uint64
}

// Draw returns some faults that begin and end within a period, earliest first. Each plan leaves out
// some kinds, so that the others meet more often than they would in an even mix.
func Draw(dice virtual.Dice, from, until time.Duration) []Fault {
	var chosen []*Kind
	for len(chosen) == 0 {
		for _, kind := range kinds {
			if dice.Chance(0.6) {
				chosen = append(chosen, slices.Repeat([]*Kind{kind}, kind.weight)...)
			}
		}
	}
	plan := make([]Fault, 22+dice.IntN(61))
	for i := range plan {
		kind, at := virtual.Pick(dice, chosen...), dice.Between(from, until)
		longest := virtual.Pick(dice, time.Second, 3*time.Second, 10*time.Second, 30*time.Second, 30*time.Second,
			2*time.Minute)
		if kind.long && dice.Chance(0.5) {
			longest = 2 * time.Minute
		}
		plan[i] = Fault{kind, at, dice.Between(0, min(longest, until-at)), dice.Uint64()}
	}
	slices.SortFunc(plan, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return plan
}

// Inflict schedules a plan. The hosts are those of the clients.
func Inflict(s *site.Site, clients []*virtual.Host, plan []Fault) {
	armed := &traps{}
	s.NATS.Trap = armed.spring
	disk := &disk{}
	for _, f := range plan {
		key := virtual.Key(f.Seed)
		s.World.After(f.At-s.World.Now(), key, func() {
			i := incident{s, clients, armed, disk, virtual.NewDice(f.Seed, 0), f.Lasts}
			what, undo := f.Kind.inflict(i)
			s.Judge.Note(0, "FAULT for %s: %s", f.Lasts.Round(time.Millisecond), what)
			s.World.After(f.Lasts, key, undo)
		})
	}
}

// An incident is what one fault has to work with.
type incident struct {
	*site.Site
	clients []*virtual.Host
	traps   *traps
	disk    *disk
	dice    virtual.Dice
	lasts   time.Duration
}

// server favours the processes that matter most: placement's, billing's and the gateways, and leaders over standbys.
func (i incident) server() *site.Server {
	service := virtual.Pick(i.dice, bus.Placement, bus.Placement, bus.Placement, bus.Gateway, bus.Gateway, bus.Billing,
		bus.Billing, virtual.Pick(i.dice, bus.DemandEstimator, bus.QuotaAllocator, bus.PreemptionCost))
	servers := slices.DeleteFunc(slices.Clone(i.Servers), func(s *site.Server) bool { return s.Service != service })
	anyOne, wantsLeader := virtual.Pick(i.dice, servers...), i.dice.Chance(0.6)
	if leader := slices.IndexFunc(servers, (*site.Server).Leads); leader >= 0 && wantsLeader {
		return servers[leader]
	}
	return anyOne
}

func (i incident) node() *site.Node { return virtual.Pick(i.dice, i.Nodes...) }

func (i incident) host() *virtual.Host {
	server, node := i.server().Host, i.node().Host
	return virtual.Pick(i.dice, server, server, server, node, node, virtual.Pick(i.dice, i.clients...))
}
