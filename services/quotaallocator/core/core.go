// Package core is the quota allocator's pure core. It closes the loop: a forecast sets the
// quota, and what then becomes of spot jobs corrects it.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// feedbackWindow is how long an eviction or a wait bears on the quota.
	feedbackWindow = time.Hour
	// A quota lasts for this many refreshes from its forecast, so a missed one changes nothing.
	lifetime    = 3
	minLifetime = time.Minute
)

// Core is the allocator's state. The zero Core is that of an empty log.
type Core struct {
	config   config.Config
	pools    map[work.Pool]*pool
	revision uint64
	due      time.Time
}

type pool struct {
	forecast    forecast.Forecast
	forecastAt  time.Time
	longestWait time.Duration // at the last sample
	scale       scale
	changed     bool // since its last quota
}

func (c *Core) pool(name work.Pool) *pool {
	if c.pools == nil {
		c.pools = map[work.Pool]*pool{}
	}
	if c.pools[name] == nil {
		c.pools[name] = &pool{}
	}
	return c.pools[name]
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		c.reconfigure(at, e.Config)
	case event.DemandSampled:
		c.pool(e.Pool).longestWait = e.LongestSpotWait
	case event.ForecastPublished:
		p := c.pool(e.Pool)
		p.forecast, p.forecastAt = e.Forecast, at
		p.changed, c.due = true, at
	case event.AttemptEnded:
		if c.config.Policy == config.Ebb && e.Class == work.Spot && e.Displaced() {
			c.pool(e.Pool).changed, c.due = true, at
		}
	case event.QuotaPublished:
		c.revision, c.pool(e.Pool).scale = e.Revision, scale{e.Scale, e.ScaleFellAt}
	}
	return nil
}

// reconfigure calls for new quotas at once, since one policy's quota sets no limit under another,
// and the next sample may be an hour away. New guarantees wait for the forecast that they bring.
func (c *Core) reconfigure(at time.Time, next config.Config) {
	if slices.Equal(next.Spot.Guarantees, c.config.Spot.Guarantees) {
		for _, p := range c.pools {
			p.changed, c.due = true, at
		}
	}
	c.config = next
}

// Due returns when a forecast, an eviction or a config calls for a new quota, or the zero time.
func (c *Core) Due() time.Time { return c.due }

// Wants returns the time after which it needs the ledger's feedback.
func (c *Core) Wants(now time.Time) time.Time { return now.Add(-feedbackWindow) }

// Observe decides a quota for each pool that has news, from feedback as of a position of the log.
// An old forecast gets none, so that the last quota expires and placement turns cautious.
func (c *Core) Observe(now time.Time, asOf uint64, feedback map[work.Pool]quota.Feedback) ([]event.Event, error) {
	c.due = time.Time{}
	var published []event.Event
	for _, name := range slices.Sorted(maps.Keys(c.pools)) {
		p := c.pools[name]
		expiresAt := p.forecastAt.Add(max(minLifetime, lifetime*c.config.Spot.RefreshEvery))
		if !p.changed || !now.Before(expiresAt) {
			continue
		}
		p.changed = false
		q := quota.Quota{
			Revision:         c.revision + uint64(len(published)) + 1,
			Pool:             name,
			LedgerPosition:   asOf,
			ForecastRevision: p.forecast.Revision,
			ExpiresAt:        expiresAt,
			Feedback:         feedback[name],
		}
		q.Feedback.Window = feedbackWindow
		c.allow(now, p, &q)
		published = append(published, event.QuotaPublished{Quota: q})
	}
	return published, event.ApplyAll(c, now, published)
}

// allow fills in the allowances. The policies that need none get ebb's, to show what it would lend.
func (c *Core) allow(now time.Time, p *pool, q *quota.Quota) {
	scaled, s := c.config.Policy == config.GFS || c.config.Policy == config.Reactive, p.scale
	if s.factor == 0 || !c.config.Uses(config.Feedback) {
		s = scale{factor: 1}
	} else {
		s = s.next(now, c.config.Spot.Confidence, q.Feedback, p.longestWait)
	}
	for _, guarantee := range c.config.Spot.Guarantees {
		if rise := p.forecast.Within(guarantee); scaled {
			q.Scale, q.ScaleFellAt = s.factor, s.fellAt
			q.Allowances = append(q.Allowances, s.allowance(&c.config, rise, p.forecast.Capacity))
		} else {
			q.Allowances = append(q.Allowances, headroom(&c.config, rise, p.forecast.Capacity, q.Feedback))
		}
	}
}
