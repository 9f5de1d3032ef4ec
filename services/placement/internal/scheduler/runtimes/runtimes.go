// Package runtimes remembers how long jobs have run, to say what to expect of the next like them.
package runtimes

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// recent is how many runs of a kind count. What a user does changes from week to week.
	recent = 8
	// maxKinds bounds each of the two generations of a history.
	maxKinds = 100_000
)

// Memory holds the latest runs of each kind of job. The zero Memory is empty.
type Memory struct {
	runs   history[kind, time.Duration]
	errors history[guess, float64] // run time over estimate
}

// Jobs are alike if one user submits them to one budget, in one size and on the same terms.
type kind struct {
	budget     work.BudgetID
	user       string
	class      work.Class
	gpus       unit.GPUs
	protection time.Duration
}

func kindOf(j *cluster.Job) kind {
	return kind{j.Budget, j.User, j.Class, j.Worker.GPUs * unit.GPUs(cmp.Or(j.MaxWorkers, j.Workers)), j.Protection}
}

// Estimates are alike if one user gives them, within a factor of four.
type guess struct {
	budget    work.BudgetID
	user      string
	magnitude int
}

func guessOf(j *cluster.Job) guess {
	return guess{j.Budget, j.User, bits.Len64(uint64(j.Estimate)) / 2}
}

// Learn takes in a job whose attempt has just ended. An attempt that the cluster cut short says
// nothing of how long the job is.
func (m *Memory) Learn(j *cluster.Job, run work.Run) {
	if !run.Ran() || run.Outcome.ClustersFault() {
		return
	}
	m.runs.add(kindOf(j), j.Ran)
	if j.Estimate > 0 {
		m.errors.add(guessOf(j), float64(j.Ran)/float64(j.Estimate))
	}
}

// A history is the recent values of each key. Keys that fall out of use are forgotten.
type history[K comparable, V time.Duration | float64] struct{ young, old map[K][]V }

func (h *history[K, V]) recall(key K) []V {
	if values, ok := h.young[key]; ok {
		return values
	}
	return h.old[key]
}

func (h *history[K, V]) add(key K, value V) {
	values := append(h.recall(key), value)
	if h.young == nil || len(h.young) >= maxKinds {
		h.young, h.old = map[K][]V{}, h.young
	}
	h.young[key] = values[max(0, len(values)-recent):]
}
