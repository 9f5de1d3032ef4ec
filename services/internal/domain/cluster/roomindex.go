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
	maxSteps   = 128
)

// levels are, in steps, the most that one device has free, the CPUs, and the memory.
type levels [3]int

// levelsOf rounds down, for a room as for a worker, so no node is missed that holds the worker.
func levelsOf(part unit.GPUs, cpus unit.CPUs, memory unit.Bytes) levels {
	clamp := func(steps int64) int { return int(min(max(0, steps), maxSteps)) }
	return levels{clamp(int64(part / partStep)), clamp(int64(cpus / cpuStep)), clamp(int64(memory / memoryStep))}
}

// A roomIndex holds, for each of the levels, the nodes that are above each step. A packed pool has
// thousands of nodes with a sliver of GPU or no CPUs left, and a search passes over 64 at a time.
type roomIndex [len(levels{})][maxSteps]bitset.BitSet

// file moves a node to the levels of its open room.
func (l *roomIndex) file(n *Node) {
	var part unit.GPUs
	for _, free := range n.Open.Devices {
		part = max(part, free)
	}
	l.move(n, levelsOf(part, n.Open.CPUs, n.Open.Memory))
}

func (l *roomIndex) move(n *Node, now levels) {
	for i, was := range n.levels {
		for step := min(was, now[i]); step < max(was, now[i]); step++ {
			l[i][step].SetTo(uint(n.index), step < now[i])
		}
	}
	n.levels = now
}

// reaching returns which of the 64 nodes of a word may have room for a worker.
func (l *roomIndex) reaching(worker work.Resources, word int) uint64 {
	nodes := uint64(math.MaxUint64)
	for i, level := range levelsOf(min(worker.GPUs, unit.GPU), worker.CPUs, worker.Memory) {
		if level > 0 {
			nodes &= wordOf(&l[i][level-1], word)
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
