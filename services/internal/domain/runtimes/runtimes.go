// Package runtimes defines the run-time model. The model records how long each kind of job has run recently, and how
// wrong each user's estimates have been. The preemption-cost service publishes it, and the placement service evaluates
// it.
package runtimes

import (
	"math/bits"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// Recent is how many runs of a kind count. What a user does changes from week to week.
	Recent = 8
	// maxKinds bounds each of the two generations of a history.
	maxKinds = 100_000
)

// A Kind is what makes jobs alike: one user submits them to one budget, in one size and on the same terms.
type Kind struct {
	Budget     work.BudgetID
	User       string
	Class      work.Class
	GPUs       unit.GPUs
	Protection time.Duration
}

// A Guess is what makes estimates alike: one user gives them, within a factor of four.
type Guess struct {
	Budget    work.BudgetID
	User      string
	Magnitude int
}

// Guess returns the group that an estimate for a job of this kind belongs to.
func (k Kind) Guess(estimate time.Duration) Guess {
	return Guess{k.Budget, k.User, bits.Len64(uint64(estimate)) / 2}
}

// A Sample is how long one job ran, in all its attempts.
type Sample struct {
	Kind
	Ran      time.Duration
	Estimate time.Duration // 0 if its user gave none
}

// A Model holds the latest runs of each kind of job. The zero Model is empty.
type Model struct {
	Runs   History[Kind, time.Duration]
	Errors History[Guess, float64] // run time divided by estimate
}

// An Update replaces the entries of a model that have changed.
type Update struct {
	Runs   []Entry[Kind, time.Duration]
	Errors []Entry[Guess, float64]
}

// Apply changes the model.
func (m *Model) Apply(u Update) {
	m.Runs.put(u.Runs)
	m.Errors.put(u.Errors)
}

// An Entry is the latest values of one key, oldest first.
type Entry[K comparable, V time.Duration | float64] struct {
	Key    K
	Values []V
}

// A History keeps entries in two generations, so that keys which fall out of use are forgotten.
type History[K comparable, V time.Duration | float64] struct{ Young, Old map[K][]V }

// Of returns the values of a key, which the caller must not change.
func (h *History[K, V]) Of(key K) []V {
	if values, ok := h.Young[key]; ok {
		return values
	}
	return h.Old[key]
}

func (h *History[K, V]) put(entries []Entry[K, V]) {
	for _, e := range entries {
		if h.Young == nil || len(h.Young) >= maxKinds {
			h.Young, h.Old = map[K][]V{}, h.Young
		}
		h.Young[e.Key] = e.Values
	}
}
