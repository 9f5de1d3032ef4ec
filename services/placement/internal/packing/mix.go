// Package packing scores the places where a worker could go by what they leave for the jobs to
// come, which it takes to be like those that came lately.
package packing

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const (
	// window is how many jobs a mix remembers.
	window = 8192
	// batches says how large a part of the mix new jobs must be before it takes them in. Between
	// such times, whatever was worked out from it stays true.
	batches = 128
)

// A Mix is the latest jobs that were submitted. The zero Mix is empty.
type Mix struct {
	recent, pending []work.Shape
	revision        int
}

// Learn takes in a job.
func (m *Mix) Learn(job work.Shape) {
	if m.pending = append(m.pending, job); len(m.pending)*batches > len(m.recent) {
		m.recent, m.pending = append(m.recent, m.pending...), m.pending[:0]
		m.recent = m.recent[max(0, len(m.recent)-window):]
		m.revision++
	}
}

// A size is a kind of worker, with the pools that it accepts. Its Workers are those of the whole mix.
type size = work.Shape

// sizes sums the mix's workers by what tells them apart, the commonest first.
func (m *Mix) sizes(tell func(work.Resources) work.Resources) (sizes []size) {
	index := map[size]int{}
	for _, job := range m.recent {
		kind := job
		kind.Budget, kind.Class, kind.Protection, kind.Workers, kind.MaxWorkers, kind.Worker = 0, 0, 0, 0, 0, tell(job.Worker)
		i, seen := index[kind]
		if !seen {
			i = len(sizes)
			index[kind], sizes = i, append(sizes, kind)
		}
		sizes[i].Workers += job.Workers
	}
	slices.SortStableFunc(sizes, func(a, b size) int { return cmp.Compare(b.Workers, a.Workers) })
	return sizes
}

func workers(sizes []size) (sum int) {
	for _, s := range sizes {
		sum += s.Workers
	}
	return sum
}
