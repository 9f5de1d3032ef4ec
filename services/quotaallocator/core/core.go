// Package core is the quota allocator's pure core. It closes the loop: a forecast sets the
// headroom, and what then becomes of spot jobs corrects it.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/quota"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const (
	// feedbackWindow is how long an eviction or a wait bears on the quota. Each correction is
	// worked out afresh from the window, so nothing is counted twice and nothing winds up.
	feedbackWindow = time.Hour
	// A quota lasts for this many refreshes from its forecast, so a missed one changes nothing.
	lifetime    = 3
	minLifetime = time.Minute
)

// Core is the allocator's state. The zero Core is that of an empty log.
type Core struct {
	rules    config.SpotRules
	pools    map[work.Pool]*pool
	revision uint64
	due      time.Time
}

type pool struct {
	forecast  forecast.Forecast
	expiresAt time.Time
	changed   bool // since its last quota
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		c.rules = e.Config.Spot
	case event.ForecastPublished:
		if c.pools == nil {
			c.pools = map[work.Pool]*pool{}
		}
		expiresAt := at.Add(max(minLifetime, lifetime*c.rules.RefreshEvery))
		c.pools[e.Pool], c.due = &pool{forecast: e.Forecast, expiresAt: expiresAt, changed: true}, at
	case event.AttemptEnded:
		if p := c.pools[e.Pool]; p != nil && e.Class == work.Spot && e.Outcome == work.Evicted {
			p.changed, c.due = true, at
		}
	case event.QuotaPublished:
		c.revision = e.Revision
	}
	return nil
}

// Due returns when a forecast or an eviction calls for a new quota, or the zero time.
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
		if !p.changed || !now.Before(p.expiresAt) {
			continue
		}
		p.changed = false
		q := quota.Quota{
			Revision:         c.revision + uint64(len(published)) + 1,
			Pool:             name,
			LedgerPosition:   asOf,
			ForecastRevision: p.forecast.Revision,
			ExpiresAt:        p.expiresAt,
			Feedback:         feedback[name],
		}
		q.Feedback.Window = feedbackWindow
		for _, guarantee := range c.rules.Guarantees {
			q.Allowances = append(q.Allowances, allowance(p.forecast.Within(guarantee), c.rules.Confidence, p.forecast.Capacity, q.Feedback))
		}
		published = append(published, event.QuotaPublished{Quota: q})
	}
	return published, event.ApplyAll(c, now, published)
}
