// Package packing scores the places where a worker could run, by how well the remaining space would suit future jobs.
// It assumes that future jobs will resemble recent ones.
package packing

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// window is how many jobs a mix remembers.
	window = 8192
	// batches says how large a part of the mix new jobs must be before it takes them in. Between
	// such times, whatever was worked out from it stays true.
	batches = 128
)

// A Mix is the latest jobs that were submitted. The zero Mix is empty.
//
// The mix counts jobs of every class, and each worker once. It is rebuilt from the event log, so it survives a restart.
type Mix struct {
	recent, pending []entry
	// kinds are without Workers. Each is there once, so that summing the mix hashes few.
	kinds    []size
	indexOf  map[size]int
	revision int
}

// An entry is one job.
type entry struct{ kind, workers int }

// Learn takes in a job.
func (m *Mix) Learn(job work.Shape) {
	if len(m.kinds) >= 2*window {
		m.forgetKinds()
	}
	m.pending = append(m.pending, m.entryOf(job))
	if len(m.pending)*batches > len(m.recent) {
		m.recent, m.pending = append(m.recent, m.pending...), m.pending[:0]
		m.recent = m.recent[max(0, len(m.recent)-window):]
		m.revision++
	}
}

// Jobs returns what the mix knows of the jobs that it has taken in, and of those that it has yet to.
func (m *Mix) Jobs() (recent, pending []work.Shape) {
	var jobs []work.Shape
	for _, e := range slices.Concat(m.recent, m.pending) {
		job := m.kinds[e.kind]
		job.Workers = e.workers
		jobs = append(jobs, job)
	}
	return jobs[:len(m.recent)], jobs[len(m.recent):]
}

// Restore makes an empty mix the one whose Jobs these are.
func (m *Mix) Restore(recent, pending []work.Shape) {
	for _, job := range recent {
		m.recent = append(m.recent, m.entryOf(job))
	}
	for _, job := range pending {
		m.pending = append(m.pending, m.entryOf(job))
	}
	m.revision++
}

func (m *Mix) entryOf(job work.Shape) entry {
	job.Spread, job.Allowed, job.Excluded = false, "", "" // no rule of packing looks at these, and lists may be long
	job.Bridge, job.Eligibility = work.NoBridge, work.Eligibility{}
	return entry{m.intern(size{Worker: job.Worker, Constraints: job.Constraints}), job.Workers}
}

func (m *Mix) intern(kind size) int {
	i, known := m.indexOf[kind]
	if !known {
		if m.indexOf == nil {
			m.indexOf = map[size]int{}
		}
		i = len(m.kinds)
		m.indexOf[kind], m.kinds = i, append(m.kinds, kind)
	}
	return i
}

// forgetKinds drops those that no job of the mix has any more.
func (m *Mix) forgetKinds() {
	old := m.kinds
	m.kinds, m.indexOf = nil, nil
	for _, entries := range [][]entry{m.recent, m.pending} {
		for i, e := range entries {
			entries[i].kind = m.intern(old[e.kind])
		}
	}
}

// A size is a kind of worker, with the pools that it accepts. Its Workers are those of the whole mix.
type size = work.Shape

// sizes sums the mix's workers by what tells them apart, the commonest first.
func (m *Mix) sizes(tell func(work.Resources) work.Resources) (sizes []size) {
	var present []int // in the order of first appearance
	workersOf := make([]int, len(m.kinds))
	for _, e := range m.recent {
		if workersOf[e.kind] == 0 {
			present = append(present, e.kind)
		}
		workersOf[e.kind] += e.workers
	}
	index := map[size]int{}
	for _, k := range present {
		kind := m.kinds[k]
		kind.Worker = tell(kind.Worker)
		i, seen := index[kind]
		if !seen {
			i = len(sizes)
			index[kind], sizes = i, append(sizes, kind)
		}
		sizes[i].Workers += workersOf[k]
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
