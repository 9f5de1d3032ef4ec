package fit_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit/packing"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/registry"
)

func packerOf(name config.Policy, mix *packing.Mix) fit.Packer {
	c := config.Default()
	c.Policy = name
	return registry.New(policy.Inputs{Config: c, Mix: mix}).Place
}

// start runs a job in the slots that were found for it.
func (s *scene) start(shape work.Shape, slots []work.Slot) {
	id := work.AttemptID{Job: s.LastJob + 1, Number: 1}
	s.apply(event.JobSubmitted{Job: id.Job, Spec: work.Spec{Shape: shape}, Home: "A"})
	s.apply(event.AttemptPlaced{Attempt: id, Slots: slots})
}

func mixedJob(random *rand.Rand) work.Shape {
	return work.Shape{Budget: 1, Class: work.HP, Workers: 1, Worker: work.Resources{
		GPUs: pick[unit.GPUs](random, 0, 250, 470, 810, 1000, 1000, 1000, 2000, 8000),
		CPUs: pick[unit.CPUs](random, 1000, 2000, 4000, 6000, 12000),
	}}
}

func TestScoresLeaveWholeGPUsToThePreference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 10 {
		s, mix := newScene(80), &packing.Mix{}
		scored := packerOf(config.Ebb, mix)
		for range 120 {
			shape := work.Shape{
				Budget: 1, Class: pick(random, work.HP, work.Spot), Workers: pick(random, 1, 1, 1, 1, 3, 20),
			}
			shape.Worker = work.Resources{
				GPUs: pick[unit.GPUs](random, 1000, 1000, 2000, 3000, 8000), CPUs: work.NodeShare,
			}
			mix.Learn(shape)
			got, want := fit.Idle(s.need(shape), scored), fit.Idle(s.need(shape), fit.Packer{Prefer: scored.Prefer})
			if !reflect.DeepEqual(got.Slots, want.Slots) {
				t.Fatalf("%+v got %v, want %v as by preference alone", shape, got.Slots, want.Slots)
			}
			if got.Slots != nil {
				s.start(shape, got.Slots)
			}
		}
	}
}

func TestIdleFindsRoomWheneverThereIsSome(t *testing.T) {
	for _, name := range []config.Policy{config.Ebb, config.FGD, config.Open} {
		random, s, mix := rand.New(rand.NewPCG(5, 6)), newScene(100), &packing.Mix{}
		packer := packerOf(name, mix)
		for range 600 {
			shape, room := mixedJob(random), 0
			shape.Workers = pick(random, 1, 1, 1, 1, 1, 1, 2, 25)
			mix.Learn(shape)
			for _, n := range s.Nodes() {
				room += n.Open.Fits(shape.Worker)
			}
			slots := fit.Idle(s.need(shape), packer).Slots
			if (len(slots) == shape.Workers) != (room >= shape.Workers) {
				t.Fatalf("%s found %d slots for %+v, with room for %d", name, len(slots), shape, room)
			}
			if slots != nil {
				s.start(shape, slots)
			}
		}
		for _, n := range s.Nodes() {
			if n.Now.Overdrawn() {
				t.Fatalf("%s overdrew %s: %+v", name, n.Node, n.Now)
			}
		}
	}
}

// BenchmarkIdle decides for one more job on a cluster that ebb has filled to four fifths.
func BenchmarkIdle(b *testing.B) {
	for _, nodes := range []int{1000, 12_500} {
		random, s, mix := rand.New(rand.NewPCG(7, 8)), newScene(nodes), &packing.Mix{}
		filler := packerOf(config.Ebb, mix)
		for pool := s.Pool("A"); pool.Claimed(work.HP) < pool.Capacity.Scale(0.8); {
			shape := mixedJob(random)
			mix.Learn(shape)
			if slots := fit.Idle(s.need(shape), filler).Slots; slots != nil {
				s.start(shape, slots)
			}
		}
		for _, name := range []config.Policy{config.Ebb, config.FGD, config.Open} {
			b.Run(fmt.Sprint(name, "/", nodes), func(b *testing.B) {
				packer := packerOf(name, mix)
				for b.Loop() {
					shape := mixedJob(random)
					mix.Learn(shape)
					fit.Idle(s.need(shape), packer)
				}
			})
		}
	}
}
