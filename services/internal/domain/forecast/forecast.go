// Package forecast defines the forecasts that the demand estimator publishes. A forecast says how far owner demand may
// rise.
package forecast

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Forecast says how far a pool's owner demand may climb above its present level.
type Forecast struct {
	Revision       uint64
	Pool           work.Pool
	LedgerPosition uint64
	Capacity       unit.GPUs
	Level          unit.GPUs
	Rises          []Rise
	Organizations  []OfOrganization // only once an hour
}

// OfOrganization is one organization's part of a pool.
type OfOrganization struct {
	Organization work.BudgetID
	Level        unit.GPUs
	Rises        []Rise
}

// A Rise is the distribution of the highest rise within a horizon.
type Rise struct {
	Horizon   time.Duration
	Quantiles []Quantile // by rising probability; none while there is no evidence
	Evidence  int        // the number of past windows that it rests on
	Coverage  float64    // the share of them that stayed within their 0.9 quantile
	// OrgLinearPeak is the peak of demand itself, at the promised confidence, by OrgLinear alone.
	OrgLinearPeak unit.GPUs
}

// A Quantile is a rise that is not exceeded with some probability.
type Quantile struct {
	Probability float64
	GPUs        unit.GPUs
}

// Within returns the rise for a horizon. It is zero if there is none.
func (f Forecast) Within(horizon time.Duration) Rise {
	for _, rise := range f.Rises {
		if rise.Horizon == horizon {
			return rise
		}
	}
	return Rise{Horizon: horizon}
}

// At returns the quantile for a probability, interpolating between those that were published.
func (r Rise) At(probability float64) unit.GPUs {
	var below Quantile
	for _, q := range r.Quantiles {
		if probability <= q.Probability {
			along := (probability - below.Probability) / (q.Probability - below.Probability)
			return below.GPUs + (q.GPUs - below.GPUs).Scale(along)
		}
		below = q
	}
	return below.GPUs
}
