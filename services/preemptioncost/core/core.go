// Package core is the pure core of preemption-cost: it keeps each pool's cost model in step with
// the prices, and with how long workers really take to start.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/cost"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const (
	reviewEvery = time.Hour
	lookBack    = unit.Day
)

// Core is the service's state. The zero Core is that of an empty log.
type Core struct {
	config   config.Config
	terms    map[work.Pool]cost.Terms // as last published; zero before that
	revision uint64
	due      time.Time
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	if c.terms == nil {
		c.terms = map[work.Pool]cost.Terms{}
	}
	switch e := e.(type) {
	case event.ConfigApplied:
		c.config, c.due = e.Config, at
	case event.NodeJoined:
		if _, known := c.terms[e.Pool]; !known {
			c.terms[e.Pool], c.due = cost.Terms{}, at
		}
	case event.CostModelPublished:
		c.terms[e.Pool], c.revision = e.Terms, e.Revision
	}
	return nil
}

// Due returns when the models should next be reviewed.
func (c *Core) Due() time.Time { return c.due }

// Wants returns the time after which it needs the ledger's launch times.
func (c *Core) Wants(now time.Time) time.Time { return now.Add(-lookBack) }

// Observe decides a new model for each pool whose terms have changed.
func (c *Core) Observe(now time.Time, asOf uint64, launch map[work.Pool]time.Duration) ([]event.Event, error) {
	c.due = now.Add(reviewEvery)
	var published []event.Event
	for _, pool := range slices.Sorted(maps.Keys(c.terms)) {
		terms := cost.Presume(c.config, pool)
		if terms.Restart += launch[pool].Round(time.Second); terms != c.terms[pool] {
			model := cost.Model{Revision: c.revision + uint64(len(published)) + 1, Pool: pool, LedgerPosition: asOf, Terms: terms}
			published = append(published, event.CostModelPublished{Model: model})
		}
	}
	return published, event.ApplyAll(c, now, published)
}
