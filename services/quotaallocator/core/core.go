// Package core holds the quota allocator's logic, and does no I/O. It decides when a pool needs a new quota: after a
// forecast, an eviction or a change of config. Package model computes the numbers.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/quotaallocator/model"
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
	pools    map[work.Pool]*Pool
	revision uint64
	due      time.Time
}

// A Pool is the allocator's state for one pool.
type Pool struct {
	model.Pool
	ForecastAt time.Time
	Changed    bool // since its last quota
}

func (c *Core) pool(name work.Pool) *Pool {
	if c.pools == nil {
		c.pools = map[work.Pool]*Pool{}
	}
	if c.pools[name] == nil {
		c.pools[name] = &Pool{}
	}
	return c.pools[name]
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		c.reconfigure(at, e.Config)
	case event.DemandSampled:
		c.pool(e.Pool).LongestWait = e.LongestSpotWait
	case event.ForecastPublished:
		p := c.pool(e.Pool)
		p.Forecast, p.ForecastAt = e.Forecast, at
		p.Changed, c.due = true, at
	case event.AttemptEnded:
		if c.config.Policy == config.Ebb && e.Class == work.Spot && e.Displaced() {
			c.pool(e.Pool).Changed, c.due = true, at
		}
	case event.QuotaPublished:
		p := c.pool(e.Pool)
		c.revision, p.Scale = e.Revision, model.Scale{Factor: e.Scale, FellAt: e.ScaleFellAt}
		p.Correction = model.Correction{GPUs: e.Lasting, At: at}
	}
	return nil
}

// reconfigure calls for new quotas at once, since one policy's quota sets no limit under another,
// and the next sample may be an hour away. New guarantees wait for the forecast that they bring.
func (c *Core) reconfigure(at time.Time, next config.Config) {
	if slices.Equal(next.Spot.Guarantees, c.config.Spot.Guarantees) {
		for _, p := range c.pools {
			p.Changed, c.due = true, at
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
		expiresAt := p.ForecastAt.Add(max(minLifetime, lifetime*c.config.Spot.RefreshEvery))
		if !p.Changed || !now.Before(expiresAt) {
			continue
		}
		p.Changed = false
		q := quota.Quota{
			Revision:         c.revision + uint64(len(published)) + 1,
			Pool:             name,
			LedgerPosition:   asOf,
			ForecastRevision: p.Forecast.Revision,
			ExpiresAt:        expiresAt,
			Feedback:         feedback[name],
		}
		q.Feedback.Window = feedbackWindow
		model.Complete(&q, &c.config, now, p.Pool)
		published = append(published, event.QuotaPublished{Quota: q})
	}
	return published, event.ApplyAll(c, now, published)
}
