package generate

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A pool is what jobs are sized for: the nodes of one GPU model.
type pool struct {
	model      work.Pool
	capacity   unit.GPUs
	nodes      map[unit.GPUs]int // by size
	largest    unit.GPUs
	cpusPerGPU unit.CPUs // on the node that has fewest
}

func poolsOf(nodes []work.Inventory) (pools []*pool) {
	for _, n := range nodes {
		if len(n.Devices) == 0 {
			continue
		}
		gpus, cpusPerGPU := n.Capacity().GPUs, n.CPUs/unit.CPUs(len(n.Devices))
		i := slices.IndexFunc(pools, func(p *pool) bool { return p.model == n.Pool })
		if i < 0 {
			i, pools = len(pools), append(pools, &pool{
				model: n.Pool, nodes: map[unit.GPUs]int{}, cpusPerGPU: cpusPerGPU,
			})
		}
		p := pools[i]
		p.nodes[gpus]++
		p.capacity, p.largest, p.cpusPerGPU = p.capacity+gpus, max(p.largest, gpus), min(p.cpusPerGPU, cpusPerGPU)
	}
	return pools
}

// kinds returns the work that the pool gets. In the real trace, pools of 1-GPU nodes serve models
// at a steady level, and the others train them, with strong cycles and bursts.
func (p *pool) kinds() []kind {
	if 2*unit.GPUs(p.nodes[unit.GPU])*unit.GPU > p.capacity {
		return servingKinds
	}
	return trainingKinds
}

// holds returns how many workers of some size fit the empty pool.
func (p *pool) holds(worker unit.GPUs) (workers int) {
	for size, nodes := range p.nodes {
		workers += nodes * int(size/worker)
	}
	return workers
}

// cpusFor gives a worker half the CPUs that go with its GPUs, so that GPUs are what runs out.
func (p *pool) cpusFor(worker unit.GPUs) unit.CPUs {
	return p.cpusPerGPU * unit.CPUs(worker) / unit.CPUs(2*unit.GPU)
}
