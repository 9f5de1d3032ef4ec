package core_test

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

const smallCampus = 512 // GPUs

func TestQuickRoundsKeepTheRulesAndTheClusterFull(t *testing.T) {
	allocation := func(deepBacklog int) float64 {
		traffic := newTraffic(t, smallCampus, 1)
		traffic.core.SetDeepBacklog(deepBacklog)
		checkInvariants(traffic)
		traffic.fill()
		var held []float64
		traffic.decided = func(in input, _ time.Duration, _ []event.Event) {
			if in == submission { // which comes at random times
				held = append(held, traffic.held().Float())
			}
		}
		traffic.run(40)
		var mean float64
		for _, gpus := range held {
			mean += gpus / float64(len(held))
		}
		return mean / smallCampus
	}
	quick, full := allocation(0), allocation(math.MaxInt)
	t.Logf("allocation is %.3f with quick rounds, and %.3f with full ones", quick, full)
	if quick < full-0.02 {
		t.Error("that is more than 2 points less")
	}
}

// checkInvariants has every commit checked, and returns the log as it grows.
func checkInvariants(t *traffic) *[]event.Commit {
	checker, log := invariant.New(), new([]event.Commit)
	t.committed = func(events []event.Event) {
		commit := event.Commit{Position: uint64(len(*log) + 1), Time: t.now, Events: events}
		if err := checker.Check(commit); err != nil {
			t.tb.Fatal(err)
		}
		*log = append(*log, commit)
	}
	return log
}

func TestARoundInSlicesDecidesWhatAWholeOneDoes(t *testing.T) {
	decisions := func(effort int) (all []event.Event, commits int) {
		traffic := newTraffic(t, smallCampus, 4)
		traffic.core.SetDeepBacklog(0)
		traffic.core.SetSliceEffort(effort)
		traffic.committed = func(events []event.Event) { all, commits = append(all, events...), commits+1 }
		traffic.fill()
		traffic.run(20)
		return all, commits
	}
	sliced, manyCommits := decisions(200)
	whole, fewCommits := decisions(math.MaxInt)
	if manyCommits <= fewCommits || !reflect.DeepEqual(sliced, whole) {
		t.Errorf("slices gave %d events in %d commits, and whole rounds %d in %d; want the same events in more commits",
			len(sliced), manyCommits, len(whole), fewCommits)
	}
}

// Jobs start, end, arrive and are cancelled between the slices. Whenever the core has nothing left to do, another core
// reads its log and runs a full round, to see what the short cuts have missed.
func TestAFullRoundFindsLittleThatQuickAndInterruptedOnesMissed(t *testing.T) {
	for seed := range uint64(3) {
		traffic := newTraffic(t, smallCampus, 10+seed)
		traffic.core.SetDeepBacklog(0)
		traffic.core.SetSliceEffort(500)
		log := checkInvariants(traffic)
		traffic.fill()
		for range 4 {
			traffic.interrupted = true
			traffic.run(5)
			traffic.interrupted = false
			traffic.decide(timer, func() {})
			if missed := startedByAFullRound(t, *log, traffic.now); missed > smallCampus*unit.GPU/50 {
				t.Errorf("seed %d: a full round starts jobs on %s idle GPUs, which is more than 2%%", seed, missed)
			}
		}
	}
}

func startedByAFullRound(t *testing.T, log []event.Commit, now time.Time) (gpus unit.GPUs) {
	other := core.New()
	other.SetDeepBacklog(math.MaxInt)
	for _, commit := range log {
		for _, e := range commit.Events {
			if err := other.Apply(commit.Time, e); err != nil {
				t.Fatal(err)
			}
		}
	}
	other.Lead(now)
	other.Tick(now)
	for _, e := range other.Take() {
		if placed, ok := e.(event.AttemptPlaced); ok {
			gpus += work.GPUsIn(placed.Slots)
		}
	}
	return gpus
}

func TestRememberedCountsAreThoseOfAScan(t *testing.T) {
	traffic := newTraffic(t, smallCampus, 2)
	traffic.core.SetDeepBacklog(0)
	traffic.fill()
	state := traffic.core.State()
	standings := fairshare.Of(state, state.Pools()[0], traffic.now)
	for range 30 {
		traffic.run(1)
		for _, pool := range state.Pools() {
			if got, want := pool.OwnerDemand(nil).Total(), scanDemand(state, pool); got != want {
				t.Fatalf("demand in %s is %s, want %s", pool.Name, got, want)
			}
		}
		standings.Advance(traffic.now)
		fresh := fairshare.Of(state, state.Pools()[0], traffic.now)
		for range 50 {
			a, b := pick(traffic.random, state.Queues.All()...).Head(),
				pick(traffic.random, state.Queues.All()...).Head()
			standings.Confirms(a, b)
			if got, want := standings.PlaceOf(a).Compare(standings.PlaceOf(b)),
				fresh.PlaceOf(a).Compare(fresh.PlaceOf(b)); got != want {
				t.Fatalf("jobs %d and %d compare as %d, want %d", a.ID, b.ID, got, want)
			}
		}
		if node := pick(traffic.random, traffic.nodes[:nodesPerRack]...).Node; state.Node(node).Drain == nil {
			must(traffic)(node, traffic.core.Drain(traffic.now, event.NodeDrainOrdered{Node: node}))
		}
	}
}

// scanDemand knows of the campus's one kind of limit, which is an organization's hp_limit.
func scanDemand(state *cluster.State, pool *cluster.Pool) (demand unit.GPUs) {
	for j := range state.Jobs() {
		if j.Class.Owner() && j.Pool == pool && (j.Hold != nil || j.Attempt != nil) {
			demand += j.GPUs()
		}
	}
	taken := map[*cluster.Budget]unit.GPUs{}
	for _, q := range slices.SortedFunc(slices.Values(state.Queues.All()), func(a, b *cluster.Queue) int {
		return cmp.Compare(a.Head().ID, b.Head().ID)
	}) {
		home, org, jobs := q.Head().Pool, q.Payer().Root(), unit.GPUs(q.Len())
		ready := home.Count(q.Shape, math.MaxInt, func(n *cluster.Node) int {
			if !n.TakesWork() {
				return 0
			}
			return n.CouldHold(q.Worker)
		})
		if !q.Class.Owner() || ready < q.Workers {
			continue
		}
		if q.Class == work.HP {
			jobs = min(jobs, max(0, min(org.HPLimit-org.HP, org.GPULimit-org.InUse)-taken[org])/q.GPUs())
			taken[org] += jobs * q.GPUs()
		}
		if home == pool {
			demand += jobs * q.GPUs()
		}
	}
	return demand
}

func TestNodesThatARoundLeavesOutAreOfNoUse(t *testing.T) {
	traffic := newTraffic(t, smallCampus, 3)
	traffic.fill()
	state, plans := traffic.core.State(), 0
	for _, later := range []time.Duration{time.Hour, 4 * time.Hour} {
		for _, q := range state.Queues.All() {
			short, long := traffic.core.Displacements(traffic.now.Add(later), q.Head(), q.Head().Pool)
			if (short == nil) != (long == nil) || (long != nil && !slices.Equal(short.Victims, long.Victims)) {
				t.Fatalf("job %d gets the plan %+v, want %+v", q.Head().ID, short, long)
			}
			if long != nil && q.Class == work.Budgeted {
				plans++
			}
		}
	}
	if plans == 0 {
		t.Error("no budgeted job had a plan")
	}
}
