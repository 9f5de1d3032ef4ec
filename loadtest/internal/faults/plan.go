package faults

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A Kind is a way to break a cluster.
type Kind string

// The kinds of fault. The last five go on while others happen.
const (
	KillNATS           Kind = "kill a NATS server"
	KillLeader         Kind = "kill a leader"
	KillStandby        Kind = "kill a standby"
	KillAgent          Kind = "kill the real agent"
	PauseLeader        Kind = "pause a leader"
	ResetService       Kind = "reset a service's link"
	BlackHoleService   Kind = "black-hole a service's link"
	WrongClock         Kind = "give the leaders a wrong clock"
	FullDisk           Kind = "fill the store of NATS"
	ControlPlaneOutage Kind = "keep the control plane down"
	WrongNodeClock     Kind = "set a rack's clocks"
	ResetRack          Kind = "reset a rack's link"
	BlackHoleRack      Kind = "black-hole a rack's link"
	KillClickHouse     Kind = "kill ClickHouse"
	Outage             Kind = "keep ClickHouse down"
)

// A Fault is one step of a plan. Which process it strikes depends on who leads when its turn comes.
type Fault struct {
	Kind    Kind
	Service Service
	// Choice picks among whatever else there is to choose: servers, roles, racks, gateways and clock errors.
	Choice int
	// Length is how long it lasts. For a pause or a NATS server, it counts from when others have taken over.
	// For a wrong clock or a full disk, it counts from when the cluster has noticed.
	Length time.Duration
}

const (
	// An outage begins at every so many faults. ClickHouse is otherwise left alone for the first two
	// thirds of those, so that no fault has to wait for the outage to end.
	outageEvery = 42
	// One of the slowKinds comes at every so many faults.
	slowEvery = 20
	// choices is a multiple of each number of things that there are to choose from.
	choices = natsServers * replicas * racks * (replicas + 1)
)

// Each entry is equally likely. Placement and the gateway have the most to lose.
var (
	weightedKinds = []Kind{
		KillNATS, KillNATS, KillNATS, KillLeader, KillLeader, KillLeader, KillLeader, KillStandby, KillStandby,
		KillAgent,
		PauseLeader, PauseLeader, PauseLeader, ResetService, ResetService, BlackHoleService, BlackHoleService,
		ResetRack, BlackHoleRack, KillClickHouse, KillClickHouse, WrongNodeClock,
	}
	weightedServices = slices.Concat(services, []Service{
		placement, placement, placement, placement, gateway, gateway, billing, ledger,
	})
)

// slowKinds take many seconds each, so they take turns instead of being drawn.
var slowKinds = []Kind{ControlPlaneOutage, WrongClock, FullDisk}

// opening has every kind once, at its hardest, so that even the shortest run has them all.
func (o Options) opening() []Fault {
	const realRackWhollyCut = realRack + racks*replicas
	return []Fault{
		{Kind: KillClickHouse},
		{Kind: WrongNodeClock, Choice: int(o.Seed % choices)},
		{Kind: WrongClock, Choice: o.variant(0), Length: o.Lease / 2},
		{Kind: FullDisk, Length: o.Lease * 3 / 2},
		{Kind: ControlPlaneOutage, Choice: o.variant(0), Length: o.pastNodeLease()},
		{Kind: ResetRack, Length: o.Lease},
		{Kind: KillLeader, Service: placement},
		{Kind: Outage, Length: o.Outage},
		{Kind: PauseLeader, Service: placement},
		{Kind: BlackHoleService, Service: placement, Length: o.Lease * 3 / 2},
		// A new leader counts the nodes' leases afresh, so this comes after those.
		{Kind: BlackHoleRack, Choice: realRackWhollyCut, Length: o.nodeLoss()},
		{Kind: KillStandby, Service: gateway},
		{Kind: ResetService, Service: billing, Length: o.Lease / 2},
		{Kind: KillAgent},
		{Kind: KillNATS},
	}
}

// EveryKind is the least number of faults that has every kind.
const EveryKind = 15

// nodeLoss is longer than it takes placement to give up on a silent node.
func (o Options) nodeLoss() time.Duration { return o.NodeLease + 5*time.Second }

// pastNodeLease is long enough that charging for the frozen time would exceed the slack of the check.
func (o Options) pastNodeLease() time.Duration { return o.NodeLease + 4*time.Second }

// variant is the Choice of a slow kind in one round. A long run goes through the variants in turn.
func (o Options) variant(round int) int { return (int(o.Seed%choices) + round) % choices }

// plan returns the faults of a run. A longer run with the same seed begins with them.
func (o Options) plan() []Fault {
	r, plan := rand.New(rand.NewPCG(o.Seed, 1)), o.opening()
	lastOutage := slices.IndexFunc(plan, func(f Fault) bool { return f.Kind == Outage })
	for slowTurn := 0; len(plan) < o.Faults; {
		f := Fault{
			Kind: weightedKinds[r.IntN(len(weightedKinds))], Service: weightedServices[r.IntN(len(weightedServices))],
			Choice: r.IntN(choices),
		}
		f.Length = o.drawLength(f.Kind, r)
		switch since := len(plan) - lastOutage; {
		case since == outageEvery:
			f, lastOutage = Fault{Kind: Outage, Length: o.Outage}, len(plan)
		case len(plan) >= (slowTurn+1)*slowEvery:
			f.Kind, f.Choice = slowKinds[slowTurn%len(slowKinds)], o.variant(1+slowTurn/len(slowKinds))
			f.Length = o.drawLength(f.Kind, r)
			slowTurn++
		case f.Kind == KillClickHouse && since < outageEvery*2/3:
			continue
		}
		plan = append(plan, f)
	}
	return plan[:o.Faults]
}

func (o Options) drawLength(kind Kind, r *rand.Rand) time.Duration {
	if kind == ControlPlaneOutage {
		return o.pastNodeLease()
	}
	return time.Duration(r.Int64N(int64(o.longest(kind)))).Round(time.Millisecond)
}

// longest lets some cuts outlast the lease that they threaten, and others not.
func (o Options) longest(kind Kind) time.Duration {
	switch kind {
	case ResetRack, BlackHoleRack:
		return o.nodeLoss() * 3 / 2
	case ResetService, BlackHoleService, FullDisk:
		return 2 * o.Lease
	default:
		return o.Lease / 2
	}
}
