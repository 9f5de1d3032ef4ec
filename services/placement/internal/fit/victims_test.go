package fit_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A scene is a pool that is being filled with running jobs.
type scene struct {
	*cluster.State
	spot []*cluster.Attempt
}

func (s *scene) apply(e event.Event) {
	if err := s.Apply(noon, e); err != nil {
		panic(err)
	}
}

func newScene(nodes int) *scene {
	s, c := &scene{State: cluster.New()}, config.Default()
	c.Budgets = c.Budgets.Identify(nil, 0)
	s.apply(event.ConfigApplied{Revision: 1, Config: c})
	for i := range nodes {
		name := work.NodeName(fmt.Sprint("n", i))
		s.apply(event.NodeJoined{
			Inventory: work.Inventory{Node: name, Pool: "A", Devices: make([]string, 8), CPUs: 32 * unit.CPU},
		})
	}
	return s
}

func (s *scene) need(shape work.Shape) fit.Need {
	return fit.Need{Now: noon, Pool: s.Pool("A"), Nodes: s.Nodes(), Shape: shape, Prices: s.Config.Prices}
}

// run starts a job with a worker on each of some nodes, if they have room.
func (s *scene) run(class work.Class, worker work.Resources, nodes []int, ran time.Duration) {
	var slots []work.Slot
	var room cluster.Room
	for _, i := range nodes {
		room.CopyFrom(&s.Nodes()[i].Open)
		if room.Fits(worker) == 0 {
			return
		}
		slots = append(slots, room.Carve(s.Nodes()[i].Node, worker))
	}
	id := work.AttemptID{Job: s.LastJob + 1, Number: 1}
	shape := work.Shape{Budget: 1, Class: class, Workers: len(nodes), Worker: worker, Protection: time.Hour}
	s.apply(event.JobSubmitted{Job: id.Job, Spec: work.Spec{Shape: shape}, Home: "A"})
	s.apply(event.AttemptPlaced{Attempt: id, Slots: slots})
	s.apply(event.AttemptStarted{Attempt: id, At: noon.Add(-ran)})
	if class == work.Spot {
		s.spot = append(s.spot, s.Job(id.Job).Attempt)
	}
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// randomCase has up to ten spot attempts, some of them gangs, among a few owners.
func randomCase(random *rand.Rand, workers int) (*scene, work.Shape) {
	nodes := 2 + random.IntN(4)
	s := newScene(nodes)
	for tries := 0; len(s.spot) < 10 && tries < 40; tries++ {
		worker := work.Resources{
			GPUs: pick[unit.GPUs](random, 500, 1000, 2000, 2000, 4000, 4000, 8000),
			CPUs: pick[unit.CPUs](random, 1000, 4000, 12000),
		}
		class := pick(random, work.Spot, work.Spot, work.Spot, work.Spot, work.Spot, work.HP)
		s.run(class, worker, random.Perm(nodes)[:min(nodes, pick(random, 1, 1, 1, 2, 3))],
			time.Duration(random.Int64N(int64(3*time.Hour))))
	}
	worker := work.Resources{
		GPUs: pick[unit.GPUs](random, 600, 1000, 2000, 4000, 8000), CPUs: pick[unit.CPUs](random, 1000, 8000, 16000),
	}
	return s, work.Shape{Budget: 1, Class: work.HP, Workers: workers, Worker: worker}
}

// fitsWithout reports whether the job fits once some attempts have gone.
func (s *scene) fitsWithout(shape work.Shape, gone []*cluster.Attempt) bool {
	var room cluster.Room
	workers := 0
	for _, n := range s.Nodes() {
		room.CopyFrom(&n.Open)
		for _, a := range gone {
			for _, slot := range a.SlotsOn(n.Node) {
				room.Give(slot)
			}
		}
		workers += room.Fits(shape.Worker)
	}
	return workers >= shape.Workers
}

// bruteForce tries every set of victims.
func (s *scene) bruteForce(shape work.Shape) (least money.Micros, possible bool) {
	terms, least := s.Pool("A").CostModel().Terms, money.Micros(math.MaxInt64)
	costs := make([]money.Micros, len(s.spot))
	for i, a := range s.spot {
		price := s.Config.Prices.Price(noon, work.Spot, "A", time.Hour)
		costs[i] = terms.Of(cost.Victim{
			GPUs: a.Job.GPUs(), Ran: noon.Sub(a.StartedAt), Guarantee: time.Hour, PerGPUHour: price,
		})
	}
	var gone []*cluster.Attempt
	for set := range 1 << len(s.spot) {
		var total money.Micros
		gone = gone[:0]
		for i, a := range s.spot {
			if set>>i&1 == 1 {
				gone, total = append(gone, a), total+costs[i]
			}
		}
		if total < least && s.fitsWithout(shape, gone) {
			least, possible = total, true
		}
	}
	return least, possible
}

// gaps returns by what share Cheapest is dearer than brute force, in cases that need a victim.
// On the way it checks that the job fits, and that no victim could have been spared.
func gaps(t *testing.T, cases int, workers func(*rand.Rand) int) (all []float64) {
	t.Helper()
	for seed := uint64(0); len(all) < cases; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		s, shape := randomCase(random, workers(random))
		least, possible := s.bruteForce(shape)
		p := fit.Cheapest(s.need(shape))
		if (p != nil) != possible {
			t.Fatalf("seed %d: the plan is %v, but possible is %v", seed, p, possible)
		}
		if p == nil || least == 0 {
			continue
		}
		var gone []*cluster.Attempt
		for _, v := range p.Victims {
			gone = append(gone, v.Attempt)
		}
		if len(p.Slots) != shape.Workers || !s.fitsWithout(shape, gone) || p.Cost < least ||
			(p.NextBest >= 0 && p.NextBest < p.Cost) {
			t.Fatalf("seed %d: the plan is unsound: %+v", seed, p)
		}
		for i := range gone {
			if s.fitsWithout(shape, slices.Delete(slices.Clone(gone), i, i+1)) {
				t.Fatalf("seed %d: attempt %s could have been spared", seed, gone[i].ID)
			}
		}
		all = append(all, float64(p.Cost)/float64(least)-1)
	}
	return all
}

func TestForOneWorkerTheChoiceEqualsBruteForce(t *testing.T) {
	if worst := slices.Max(gaps(t, 500, func(*rand.Rand) int { return 1 })); worst != 0 {
		t.Errorf("a choice is %.2f%% dearer", 100*worst)
	}
}

func TestForGangsTheChoiceIsCloseToBruteForce(t *testing.T) {
	all := gaps(t, 1000, func(random *rand.Rand) int { return 2 + random.IntN(5) })
	var mean float64
	for _, gap := range all {
		mean += gap / float64(len(all))
	}
	t.Logf("the gap is %.2f%% on average, and %.1f%% at worst", 100*mean, 100*slices.Max(all))
	if mean >= 0.02 {
		t.Error("that is 2% or more")
	}
}

func BenchmarkVictimsForAGangOfHalfThePool(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			s := newScene(nodes)
			for i := range 8 * nodes {
				s.run(work.Spot, work.Resources{GPUs: unit.GPU}, []int{i / 8}, time.Duration(i)*time.Second)
			}
			need := s.need(work.Shape{Class: work.HP, Workers: nodes / 2, Worker: work.Resources{GPUs: 8 * unit.GPU}})
			for b.Loop() {
				fit.Cheapest(need)
			}
		})
	}
}
