package packing

import (
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// grain is the least difference in stranded GPU that outweighs a policy's preference among nodes.
const grain = unit.GPU / 10

// LeastStranding is ebb's rule. It scores a place by the idle GPU that it puts out of the mix's
// reach: parts of devices that are too small, devices without the CPUs or memory to feed them, and
// nodes that are no longer whole.
func LeastStranding() Rule {
	return Rule{sizes: gpuSizes, gauge: newStranding}
}

func gpuSizes(m *Mix) []size {
	sizes := m.sizes(func(worker work.Resources) work.Resources { return worker })
	return slices.DeleteFunc(sizes, func(s size) bool { return s.Worker.GPUs == 0 })
}

// stranding sums up the GPU workers that accept a pool.
type stranding struct {
	// tooSmall is, by a device's free part, the share of the workers that need more of a device.
	tooSmall [unit.GPU + 1]float64
	// What they ask for with each thousandth of a GPU.
	cpus, memory float64
	// wholeNode is the share that takes all of a node's GPUs.
	wholeNode float64
	// elsewhere is the share of all GPU workers that do not accept the pool.
	elsewhere float64
}

func newStranding(sizes []size, node model) gauge {
	s := &stranding{}
	var count, gpus float64
	for _, kind := range sizes {
		weight, worker := float64(kind.Workers), kind.Worker.On(node.size)
		if !kind.Accepts(node.pool) {
			s.elsewhere += weight
			continue
		}
		count, gpus = count+weight, gpus+weight*float64(worker.GPUs)
		s.cpus, s.memory = s.cpus+weight*float64(worker.CPUs), s.memory+weight*float64(worker.Memory)
		s.tooSmall[min(worker.GPUs, unit.GPU)-1] += weight
		if worker.GPUs == node.size.GPUs {
			s.wholeNode += weight
		}
	}
	s.elsewhere /= max(1, s.elsewhere+count)
	if count == 0 {
		return s
	}
	s.cpus, s.memory, s.wholeNode = s.cpus/gpus, s.memory/gpus, s.wholeNode/count
	for free := unit.GPU - 1; free >= 0; free-- {
		s.tooSmall[free] = s.tooSmall[free]/count + s.tooSmall[free+1]
	}
	return s
}

// stranded returns the thousandths of a GPU in a room that are expected to go unused.
func (s *stranding) stranded(room *cluster.Room) float64 {
	var idle, slivers float64
	for _, free := range room.Devices {
		if free > 0 {
			idle, slivers = idle+float64(free), slivers+float64(free)*s.tooSmall[free]
		}
	}
	fed := idle
	if s.cpus > 0 {
		fed = min(fed, float64(room.CPUs)/s.cpus)
	}
	if s.memory > 0 {
		fed = min(fed, float64(room.Memory)/s.memory)
	}
	return slivers + idle - fed
}

func (s *stranding) choose(node *cluster.Node, room *cluster.Room, worker work.Resources) Choice {
	// GPUs that much of the mix cannot use at all are the cheapest to give away.
	base := -s.stranded(room) - s.elsewhere*float64(worker.GPUs)
	// A node counts as whole while it has no owner, since other work can be cleared from it. So
	// spot work is drawn to the owners' gaps, and owners to each other.
	if worker.GPUs > 0 && node.Cell().Owned == 0 && room.Workers == node.Open.Workers {
		base += s.wholeNode * float64(node.Size.GPUs-worker.GPUs)
	}
	best, leaves := Choice{Score: math.MaxInt}, unit.GPUs(0)
	for device := range trials(room, worker) {
		score, left := int(math.Round((base+s.stranded(room))/float64(grain))), unit.GPUs(0)
		if device != AnyDevices {
			left = room.Devices[device]
		}
		if score < best.Score || (score == best.Score && left < leaves) {
			best, leaves = Choice{score, device}, left
		}
	}
	return best
}
