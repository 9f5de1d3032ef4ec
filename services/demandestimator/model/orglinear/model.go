// Package orglinear forecasts each organization's demand as a normal distribution for each of the next few hours. It
// reimplements OrgLinear, the forecaster of GFS (Duan et al., ASPLOS 2026).
//
// The input x is the last four weeks of demand, which is split into a trend and a cycle. τ is an embedding of the
// calendar, and b is an embedding that identifies whose demand it is:
//
//	μ = A·[cycle; τ; b] + B·[trend; τ; b] + bias
//	σ = softplus(S·[x; τ; b] + bias)
//
// The same seed and inputs give the same result, bit for bit. So the package avoids two parts of gonum: floats.Sum,
// whose rounding depends on where its argument is in memory, and matrix products, which start goroutines.
//
// The descriptions of GFS leave some details open, so these are Ebb's own choices:
//   - the scaling of windows, the lower bound on σ, and the clamping of targets
//   - attention without a residual connection or biases
//   - one calendar embedding for all four forecast hours
//   - Adam's learning rates, and the limits on epochs
//   - the handling of gaps and short histories
package orglinear

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	// Lookback is how many past hours a forecast reads.
	Lookback = 672
	// Horizon is how many hours it covers.
	Horizon = 4
)

// A Key says whose demand a series is, and for which GPUs.
type Key struct {
	Pool         string
	Organization uint32
}

// A Series is a history of demand. Peaks[i] is the peak of owner GPUs in the hour that begins at
// Start + i hours. NaN marks a gap: an hour with no sample.
type Series struct {
	Key
	Start time.Time
	Peaks []float64
}

// A Moment is what the calendar says of an hour.
type Moment struct {
	Working bool
	Weekday time.Weekday
	Hour    int // 0 to 23
}

// A Calendar places a time in the cluster's own week.
type Calendar func(time.Time) Moment

// A Gaussian is the forecast of one hour's peak, in GPUs.
type Gaussian struct{ Mean, Deviation float64 }

// A Model is a set of weights that all series share. It never changes once it is made.
type Model struct {
	seed      uint64
	trainings uint64
	weights   *weights
	folded    folded

	// Rows of the embedding tables.
	pools         map[string]int
	organizations map[uint32]int
}

// New returns an untrained model. The seed decides all that is random in it and in its successors.
func New(seed uint64) *Model {
	return &Model{
		seed:          seed,
		weights:       initialWeights(rand.New(rand.NewPCG(seed, 0))),
		pools:         map[string]int{},
		organizations: map[uint32]int{},
	}
}

// Trained reports whether the model has learnt from any data. Until it has, it forecasts that
// demand will stay where it is.
func (m *Model) Trained() bool { return m.trainings > 0 }

// Predict forecasts the Horizon hours that follow the last of s.Peaks. No mean is negative, and
// every deviation is positive.
func (m *Model) Predict(s Series, calendar Calendar) [Horizon]Gaussian {
	recent := s.last(Lookback)
	w := newTimeline(recent).window(len(recent.Peaks), calendar)
	scaled := persistence()
	if m.Trained() {
		who := m.weights.attend(m.identify(s.Key))
		context := m.weights.context(w.moment, &who)
		scaled = m.folded.forecast(w, &context)
	}
	var forecast [Horizon]Gaussian
	for h, g := range scaled {
		forecast[h] = Gaussian{Mean: max(0, w.level+g.Mean*w.scale), Deviation: g.Deviation * w.scale}
	}
	return forecast
}

// persistence is the scaled forecast of a random walk.
func persistence() (scaled [Horizon]Gaussian) {
	for h := range scaled {
		scaled[h].Deviation = math.Sqrt(float64(h + 1))
	}
	return scaled
}

func (m *Model) identify(k Key) identity {
	return identity{pool: rowOf(m.pools, k.Pool), organization: rowOf(m.organizations, k.Organization)}
}

func rowOf[K comparable](rows map[K]int, key K) int {
	if row, ok := rows[key]; ok {
		return row
	}
	return stranger
}
