package packing

import (
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// typical is the percentage of workers whose sizes FGD counts.
	typical = 95
	// maxTypes bounds those sizes.
	maxTypes = 256
)

// FGD is fragmentation gradient descent (Weng et al., ATC 2023). It scores a place by how far it
// lowers the node's idle GPU that a typical worker cannot use.
func FGD() Rule { return Rule{sizes: typicalSizes, gauge: newFragmentation} }

// typicalSizes goes by GPUs and CPUs alone, as FGD does.
func typicalSizes(m *Mix) []size {
	sizes := m.sizes(func(worker work.Resources) work.Resources {
		return work.Resources{GPUs: worker.GPUs, CPUs: worker.CPUs}
	})
	n := 0
	for missing := typical * workers(sizes); missing > 0 && n < maxTypes; n++ {
		missing -= 100 * sizes[n].Workers
	}
	return sizes[:n]
}

// fragmentation is a table of the typical workers, so that a room is measured without going
// through them all.
type fragmentation struct {
	workers int64
	// The different amounts that workers with GPUs ask for, ascending.
	cpus []unit.CPUs
	gpus []unit.GPUs
	// within[c][g] counts those that ask for one of the first c of cpus and the first g of gpus.
	within [][]int64
}

func newFragmentation(sizes []size, node model) gauge {
	f := &fragmentation{workers: max(1, int64(workers(sizes)))}
	sizes = slices.DeleteFunc(slices.Clone(sizes), func(s size) bool {
		return s.Worker.GPUs == 0 || !s.Accepts(node.pool)
	})
	for _, s := range sizes {
		f.cpus, f.gpus = append(f.cpus, s.Worker.On(node.size).CPUs), append(f.gpus, s.Worker.GPUs)
	}
	slices.Sort(f.cpus)
	slices.Sort(f.gpus)
	f.cpus, f.gpus = slices.Compact(f.cpus), slices.Compact(f.gpus)
	for range len(f.cpus) + 1 {
		f.within = append(f.within, make([]int64, len(f.gpus)+1))
	}
	for _, s := range sizes {
		f.within[upTo(f.cpus, s.Worker.On(node.size).CPUs)][upTo(f.gpus, s.Worker.GPUs)] += int64(s.Workers)
	}
	for c := 1; c < len(f.within); c++ {
		for g := 1; g < len(f.within[c]); g++ {
			f.within[c][g] += f.within[c-1][g] + f.within[c][g-1] - f.within[c-1][g-1]
		}
	}
	return f
}

// of returns a room's idle GPU that each worker cannot use, summed over the workers.
func (f *fragmentation) of(room *cluster.Room) (sum int64) {
	fit := f.within[upTo(f.cpus, room.CPUs)]
	unusable := func(free unit.GPUs) int64 { return int64(free) * (f.workers - fit[upTo(f.gpus, free)]) }
	var whole unit.GPUs
	for _, free := range room.Devices {
		if free == unit.GPU {
			whole += free
		} else if free > 0 {
			sum += unusable(free)
		}
	}
	return sum + unusable(whole)
}

// choose rounds as FGD does, to whole hundredths of a sigmoid. Its results rest on the many ties
// that this makes, which go to the first device and the first node.
func (f *fragmentation) choose(_ *cluster.Node, room *cluster.Room, worker work.Resources) Choice {
	best, before := Choice{Score: math.MaxInt}, f.of(room)
	for device := range trials(room, worker) {
		fall := float64(before-f.of(room)) / float64(f.workers*int64(unit.GPU))
		if score := -int(100 / (1 + math.Exp(-fall))); score < best.Score {
			best = Choice{score, device}
		}
	}
	return best
}
