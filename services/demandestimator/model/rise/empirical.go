package rise

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Empirical takes plain quantiles of the past rises. It is the baseline that Learned must beat.
type Empirical struct {
	windows Windows[struct{}]
	rises   distribution
}

// NewEmpirical returns a forecaster without evidence.
func NewEmpirical(horizon time.Duration) *Empirical {
	return &Empirical{windows: Windows[struct{}]{Horizon: horizon}}
}

// Add takes in the next point.
func (e *Empirical) Add(p Point) {
	closed, forgotten := e.windows.Advance(p)
	for _, w := range closed {
		e.rises.add(w.Rise.Float())
	}
	for _, w := range forgotten {
		e.rises.remove(w.Rise.Float())
	}
	e.windows.Open(p, struct{}{})
}

// At returns the rise that is not exceeded with a probability.
func (e *Empirical) At(probability float64) unit.GPUs {
	return unit.GPU.Scale(e.rises.quantile(probability))
}
