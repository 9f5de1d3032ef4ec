package packing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func randomWorker(random *rand.Rand) work.Resources {
	return work.Resources{
		GPUs: pick[unit.GPUs](random, 0, 200, 470, 500, 810, 1000, 1000, 2000, 4000, 8000),
		CPUs: pick[unit.CPUs](random, 0, 4000, 12000, 30000, work.NodeShare),
	}
}

func job(gpus unit.GPUs) work.Shape {
	return work.Shape{Workers: 1, Worker: work.Resources{GPUs: gpus}}
}

// naiveFragmentation is the definition, size by size, times the number of workers.
func naiveFragmentation(sizes []size, node *cluster.Node, room *cluster.Room) (sum int64) {
	for _, s := range sizes {
		worker := s.Worker.On(node.Size)
		useless := worker.GPUs == 0 || !s.Accepts(node.Pool) || room.Fits(worker) == 0
		for _, free := range room.Devices {
			if useless || free < min(worker.GPUs, unit.GPU) {
				sum += int64(s.Workers) * int64(free)
			}
		}
	}
	return sum
}

func naiveFGD(sizes []size, node *cluster.Node, room *cluster.Room, worker work.Resources) Choice {
	best := Choice{Score: math.MaxInt}
	for device, free := range room.Devices {
		var after cluster.Room
		after.CopyFrom(room)
		switch {
		case worker.GPUs.Whole():
			after.Carve(node.Node, worker)
			device = AnyDevices
		case free >= worker.GPUs:
			after.Take(work.Slot{Devices: []int{device}, Resources: worker})
		default:
			continue
		}
		fall := float64(naiveFragmentation(sizes, node, room)-naiveFragmentation(sizes, node, &after)) / float64(1000*workers(sizes))
		if score := -int(math.Floor(100 / (1 + math.Exp(-fall)))); score < best.Score {
			best = Choice{score, device}
		}
	}
	return best
}

func TestFGDAgreesWithItsDefinition(t *testing.T) {
	random, mix := rand.New(rand.NewPCG(1, 2)), &Mix{}
	scorer := FGD().Of(mix)
	for range 300 {
		mix.Learn(work.Shape{
			Constraints: work.Constraints{Models: pick[work.Models](random, "", "", "A", "B")},
			Workers:     pick(random, 1, 1, 3), Worker: randomWorker(random),
		})
		node := &cluster.Node{
			Size: work.Resources{
				GPUs: pick[unit.GPUs](random, 2000, 8000), CPUs: pick[unit.CPUs](random, 16000, 96000),
			},
		}
		node.Pool = pick[work.Pool](random, "A", "B")
		room, sizes := cluster.EmptyRoom(node.Size), typicalSizes(mix)
		for range 12 {
			worker := randomWorker(random).On(node.Size)
			if room.Fits(worker) == 0 {
				continue
			}
			want, before := naiveFGD(sizes, node, &room, worker), slices.Clone(room.Devices)
			if got := scorer.Choose(node, &room, worker); got != want || !slices.Equal(room.Devices, before) {
				t.Fatalf("%+v on devices %v: chose %+v and left %+v, want %+v", worker, before, got, room, want)
			}
			room.Carve(node.Node, worker)
		}
	}
}

func TestFGDCountsTheCommonestSizesUpTo95Percent(t *testing.T) {
	mix := &Mix{}
	for gpus, jobs := range map[unit.GPUs]int{8000: 2, 4000: 3, 500: 25, 1000: 70} {
		for range jobs {
			mix.Learn(job(gpus))
		}
	}
	if got := typicalSizes(mix); len(got) != 2 || workers(got) != 95 || got[0].Worker.GPUs != unit.GPU {
		t.Errorf("the typical sizes are %+v, want 70 of one GPU and 25 of half", got)
	}
}

func TestMixForgetsOldJobs(t *testing.T) {
	mix := &Mix{}
	for range window {
		mix.Learn(job(8000))
	}
	for range window + window/batches {
		mix.Learn(job(500))
	}
	if got := gpuSizes(mix); len(got) != 1 || got[0].Worker.GPUs != 500 || got[0].Workers != window {
		t.Errorf("the mix is %+v, want the last %d jobs alone", got, window)
	}
}
