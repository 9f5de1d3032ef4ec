package cpuset

import (
	"cmp"
	"slices"
)

// A Machine is the CPUs that a node may use.
type Machine struct {
	Cores []Set // the threads of each physical core
	Nodes []Set // the CPUs of each NUMA node; it may be empty
	Near  []Set // by GPU, the CPUs that are close to it; empty where that is not known
}

// All returns the machine's CPUs.
func (m Machine) All() Set { return slices.Concat(m.Cores...).With(nil) }

// First returns some CPUs from the first cores, where the system does most of its own work.
func (m Machine) First(count int) Set {
	all := slices.Concat(m.Cores...)
	return all[:min(count, len(all))].With(nil)
}

// Choose returns a number of the free CPUs for a worker with some GPUs, or nil if too few are free.
// Each GPU gets an equal part from the CPUs near it, as far as those last.
//
// Only CPUs are chosen by NUMA node. A worker's memory is not bound to a NUMA node.
func (m Machine) Choose(free Set, count int, gpus []int) (chosen Set) {
	free = free.Within(m.All())
	if count > len(free) {
		return nil
	}
	var near Set
	for _, part := range m.parts(count, gpus) {
		chosen = chosen.With(m.take(free.Without(chosen).Within(part.near), part.count))
		near = near.With(part.near)
	}
	for _, region := range []Set{near, m.tightestNode(free, count), free} {
		chosen = chosen.With(m.take(free.Without(chosen).Within(region), count-len(chosen)))
	}
	return chosen
}

// A part is what a worker wants from one region of the machine.
type part struct {
	near  Set
	count int
}

// parts divides a number of CPUs among the regions that have the GPUs.
func (m Machine) parts(count int, gpus []int) (parts []part) {
	for i, gpu := range gpus {
		if gpu >= len(m.Near) {
			continue
		}
		share := count*(i+1)/len(gpus) - count*i/len(gpus)
		if same := slices.IndexFunc(parts, func(p part) bool { return slices.Equal(p.near, m.Near[gpu]) }); same >= 0 {
			parts[same].count += share
		} else {
			parts = append(parts, part{m.Near[gpu], share})
		}
	}
	return parts
}

// tightestNode returns the free CPUs of the fullest NUMA node that still has enough, or nil.
func (m Machine) tightestNode(free Set, count int) (best Set) {
	for _, node := range m.Nodes {
		if left := free.Within(node); len(left) >= count && (best == nil || len(left) < len(best)) {
			best = left
		}
	}
	return best
}

// take returns up to a number of the free CPUs. It takes whole cores while they fit, and then the threads of cores
// that are already divided, so that few cores serve two workers.
func (m Machine) take(free Set, count int) Set {
	var taken Set
	var others []Set
	for _, core := range m.Cores {
		if left := core.Within(free); len(left) == len(core) && len(taken)+len(core) <= count {
			taken = append(taken, core...)
		} else {
			others = append(others, left)
		}
	}
	slices.SortStableFunc(others, func(a, b Set) int { return cmp.Compare(len(a), len(b)) })
	threads := slices.Concat(others...)
	return taken.With(threads[:min(count-len(taken), len(threads))])
}
