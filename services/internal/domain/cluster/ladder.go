package cluster

import (
	"math"

	"github.com/bits-and-blooms/bitset"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// The steps by which nodes are filed, and how many of them are told apart.
const (
	partStep   = unit.GPU / 100
	cpuStep    = unit.CPU
	memoryStep = 4 * unit.GiB
	maxRungs   = 128
)

// Heights are, in steps, the most that one device has free, the CPUs, and the memory.
type heights [3]int

// heightsOf rounds down, for a room as for a worker, so no node is missed that holds the worker.
func heightsOf(part unit.GPUs, cpus unit.CPUs, memory unit.Bytes) heights {
	rungs := func(steps int64) int { return int(min(max(0, steps), maxRungs)) }
	return heights{rungs(int64(part / partStep)), rungs(int64(cpus / cpuStep)), rungs(int64(memory / memoryStep))}
}

// ladders hold, for each of the heights, the nodes that are above each rung. A packed pool has
// thousands of nodes with a sliver of GPU or no CPUs left, and a search passes over 64 at a time.
type ladders [len(heights{})][maxRungs]bitset.BitSet

// file moves a node to the heights of its open room.
func (l *ladders) file(n *Node) {
	var part unit.GPUs
	for _, free := range n.Open.Devices {
		part = max(part, free)
	}
	l.move(n, heightsOf(part, n.Open.CPUs, n.Open.Memory))
}

func (l *ladders) move(n *Node, now heights) {
	for i, was := range n.heights {
		for rung := min(was, now[i]); rung < max(was, now[i]); rung++ {
			l[i][rung].SetTo(uint(n.index), rung < now[i])
		}
	}
	n.heights = now
}

// reaching returns which of the 64 nodes of a word may have room for a worker.
func (l *ladders) reaching(worker work.Resources, word int) uint64 {
	nodes := uint64(math.MaxUint64)
	for i, height := range heightsOf(min(worker.GPUs, unit.GPU), worker.CPUs, worker.Memory) {
		if height > 0 {
			nodes &= wordOf(&l[i][height-1], word)
		}
	}
	return nodes
}

func wordOf(set *bitset.BitSet, word int) uint64 {
	if words := set.Words(); word < len(words) {
		return words[word]
	}
	return 0
}
