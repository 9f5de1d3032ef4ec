// Package core is the demand estimator's pure core: it turns the ledger's demand samples into
// forecasts.
package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/internal/rise"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/history"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// Core is the estimator's state. The zero Core is that of an empty log.
type Core struct {
	horizons []time.Duration
	revision uint64
	due      time.Time

	// What has been learnt from the ledger, so that only newer samples need be asked for.
	pools   map[work.Pool][]*rise.Empirical // by horizon
	through time.Time
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		if horizons := e.Config.Spot.Guarantees; !slices.Equal(horizons, c.horizons) {
			c.horizons, c.due = horizons, at
			c.pools, c.through = map[work.Pool][]*rise.Empirical{}, time.Time{}
		}
	case event.DemandSampled:
		c.due = at
	case event.ForecastPublished:
		c.revision = e.Revision
	}
	return nil
}

// Due returns when there is something new to forecast from, or the zero time.
func (c *Core) Due() time.Time { return c.due }

// Wants returns the time after which it needs the ledger's samples.
func (c *Core) Wants(now time.Time) time.Time {
	if c.through.IsZero() {
		return now.Add(-rise.Memory)
	}
	return c.through
}

// Observe learns from the samples that it wanted, as of a position of the log, and decides a
// forecast for each pool that has any.
func (c *Core) Observe(now time.Time, asOf uint64, samples []history.Sample) ([]event.Event, error) {
	c.due = time.Time{}
	for _, s := range samples {
		c.learn(s)
	}
	var published []event.Event
	for _, s := range samples {
		if !s.At.Equal(c.through) {
			continue
		}
		f := forecast.Forecast{
			Revision:       c.revision + uint64(len(published)) + 1,
			Pool:           s.Pool,
			LedgerPosition: asOf,
			Capacity:       s.Capacity,
			Level:          s.Level,
		}
		for _, distribution := range c.pools[s.Pool] {
			f.Rises = append(f.Rises, distribution.Rise())
		}
		published = append(published, event.ForecastPublished{Forecast: f})
	}
	return published, event.ApplyAll(c, now, published)
}

func (c *Core) learn(s history.Sample) {
	if c.pools[s.Pool] == nil {
		for _, horizon := range c.horizons {
			c.pools[s.Pool] = append(c.pools[s.Pool], rise.NewEmpirical(horizon))
		}
	}
	for _, distribution := range c.pools[s.Pool] {
		distribution.Add(rise.Point{At: s.At, Level: s.Level, Peak: s.Peak})
	}
	c.through = s.At
}
