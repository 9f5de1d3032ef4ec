// Package rise measures how far demand has climbed in the past, to say how far it may again.
//
// It looks at the rise above the present level, not at the level, because the level is known
// exactly when a job is admitted. It takes plain quantiles, because demand comes in bursts that no
// bell curve fits.
package rise

import (
	"slices"
	"sort"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

const (
	// Memory is how long a past rise counts: four weeks, so that each weekday counts the same.
	Memory = 28 * unit.Day
	// fullTrust is the span of evidence at which quantiles are taken at face value. With less they
	// are scaled down, so that a new cluster's first burst does not close it to spot work.
	fullTrust = unit.Day
	// maxWindows bounds the evidence when samples are frequent.
	maxWindows = 20_000
)

var probabilities = []float64{0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}

// A Point is demand at one time, and its peak since the point before.
type Point struct {
	At          time.Time
	Level, Peak unit.GPUs
}

// Empirical is the distribution of the past rises within one horizon.
type Empirical struct {
	horizon time.Duration
	open    []window // whose horizon has not passed, oldest first
	closed  []window // oldest first
	sorted  []unit.GPUs
}

type window struct {
	from        time.Time
	level, rise unit.GPUs
	seen        bool // whether any point fell within it
}

// NewEmpirical returns a distribution without evidence.
func NewEmpirical(horizon time.Duration) *Empirical { return &Empirical{horizon: horizon} }

// Add takes in the next point.
func (e *Empirical) Add(p Point) {
	for i := range e.open {
		if w := &e.open[i]; p.At.Sub(w.from) <= e.horizon || p.At.Sub(w.from) <= 2*e.horizon && !w.seen {
			w.rise, w.seen = max(w.rise, p.Peak-w.level), true
		}
	}
	for ; len(e.open) > 0 && p.At.Sub(e.open[0].from) >= e.horizon; e.open = e.open[1:] {
		// A window that fell into an outage is no evidence of calm.
		if w := e.open[0]; w.seen {
			e.closed = append(e.closed, w)
			e.sorted = slices.Insert(e.sorted, e.rank(w.rise), w.rise)
		}
	}
	for ; len(e.closed) > maxWindows || len(e.closed) > 0 && p.At.Sub(e.closed[0].from) > Memory; e.closed = e.closed[1:] {
		i := e.rank(e.closed[0].rise)
		e.sorted = slices.Delete(e.sorted, i-1, i)
	}
	e.open = append(e.open, window{from: p.At, level: p.Level})
}

// rank returns how many past rises were at most that high.
func (e *Empirical) rank(rise unit.GPUs) int {
	return sort.Search(len(e.sorted), func(i int) bool { return e.sorted[i] > rise })
}

// Rise returns the distribution as it stands.
func (e *Empirical) Rise() forecast.Rise {
	rise := forecast.Rise{Horizon: e.horizon, Evidence: len(e.closed)}
	if rise.Evidence == 0 {
		return rise
	}
	span := e.closed[rise.Evidence-1].from.Sub(e.closed[0].from)
	trust := min(1, max(float64(span)/float64(fullTrust), float64(rise.Evidence)/maxWindows))
	for _, p := range probabilities {
		rise.Quantiles = append(rise.Quantiles, forecast.Quantile{Probability: p, GPUs: e.sorted[int(p*float64(rise.Evidence))].Scale(trust)})
	}
	return rise
}
