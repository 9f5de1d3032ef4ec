// Package runtimes remembers how long spot jobs have run, to judge how exposed the next like them is.
//
// Most spot jobs end within minutes, long before owners are likely to come back, and a few run for
// many guarantees. One headroom for both keeps the first waiting for nothing and lets the second
// in to be evicted.
package runtimes

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const (
	// recent is how many runs of a kind count. What a user does changes from week to week.
	recent = 8
	// maxKinds bounds each of the two generations of the memory.
	maxKinds = 100_000
	// maxExposure is that of a job sixteen guarantees long.
	maxExposure = 4
	// A job that was evicted has shown that it is long, and would lose its work again, so what it
	// has run counts for this much more.
	evictedBefore = 1.5
)

// Jobs are alike if one user submits them, in one size, to one budget.
type kind struct {
	budget work.BudgetID
	user   string
	gpus   unit.GPUs
}

// Memory holds the latest run times of each kind of job. The zero Memory is empty.
type Memory struct{ young, old map[kind][]time.Duration }

func (m *Memory) recall(k kind) []time.Duration {
	if runs, ok := m.young[k]; ok {
		return runs
	}
	return m.old[k]
}

// Learn takes in an attempt that has ended, and how long its job has run in all. An attempt that
// the cluster cut short says nothing of how long the job is.
func (m *Memory) Learn(run work.Run, total time.Duration) {
	if run.Class != work.Spot || !run.Ran() || run.Outcome.ClustersFault() {
		return
	}
	k := kind{run.Budget, run.User, run.GPUs}
	runs := append(m.recall(k), total)
	if m.young == nil || len(m.young) >= maxKinds {
		m.young, m.old = map[kind][]time.Duration{}, m.young
	}
	m.young[k] = runs[max(0, len(runs)-recent):]
}

// Exposure returns how far demand may rise while a spot job runs, as a multiple of how far it may
// within the job's guarantee. It is 1 for a job of which nothing is known.
func (m *Memory) Exposure(j *cluster.Job) float64 {
	// Like a random walk, demand strays with the square root of time.
	exposure := func(d time.Duration) float64 { return min(maxExposure, math.Sqrt(float64(d)/float64(j.Guarantee()))) }
	runs := m.recall(kind{j.Budget, j.User, j.GPUs()})
	sum := 1.0 // as if there had been one more run, of just the guarantee's length
	for _, d := range runs {
		sum += exposure(d)
	}
	expected := max(sum/float64(1+len(runs)), evictedBefore*exposure(j.Ran))
	if j.TimeLimit > 0 {
		return min(expected, exposure(j.TimeLimit))
	}
	return expected
}
