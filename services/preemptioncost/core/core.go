// Package core holds the preemption-cost service's logic, and does no I/O. It decides when to review each pool's cost
// model, and when the run-time model has new jobs to learn from. Package model computes the numbers.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/model"
)

const (
	reviewEvery = time.Hour
	// A burst of evictions or failures leads to one review.
	reviewGap = time.Minute
	lookBack  = unit.Day
)

// Core keeps the cost models. The zero Core is that of an empty log.
type Core struct {
	config     config.Config
	poolOf     map[work.NodeName]work.Pool
	failures   map[work.NodeName]model.Failures
	models     map[work.Pool]cost.Model // as last published; zero before that
	revision   uint64
	reviewedAt time.Time
	due        time.Time
}

// An Observation is what the ledger says as of a position of the log.
type Observation struct {
	AsOf      uint64
	Restarts  map[work.Pool]time.Duration
	Habits    []ledgerquery.Habit
	Evictions []ledgerquery.NodeEvictions
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	if c.models == nil {
		c.models, c.poolOf = map[work.Pool]cost.Model{}, map[work.NodeName]work.Pool{}
		c.failures = map[work.NodeName]model.Failures{}
	}
	switch e := e.(type) {
	case event.ConfigApplied:
		c.config, c.due = e.Config, at
	case event.NodeJoined:
		c.poolOf[e.Node] = e.Pool
		if _, known := c.models[e.Pool]; !known {
			c.models[e.Pool], c.due = cost.Model{}, at
		}
	case event.AttemptEnded:
		if e.Class == work.Spot && e.Displaced() && model.WeighsEvictions(&c.config) {
			c.reviewSoon(at)
		}
	case event.NodeLost:
		c.failures[e.Node] = model.Failures{Previous: c.failures[e.Node].Last, Last: at}
		c.reviewSoon(at)
	case event.NodeResumed: // an operator has seen to it
		if _, failed := c.failures[e.Node]; failed {
			delete(c.failures, e.Node)
			c.reviewSoon(at)
		}
	case event.NodeRemoved:
		delete(c.failures, e.Node)
		delete(c.poolOf, e.Node)
	case event.CostModelPublished:
		c.models[e.Pool], c.revision = e.Model, e.Revision
	}
	return nil
}

func (c *Core) reviewSoon(at time.Time) {
	c.due = unit.Earlier(c.due, unit.Later(at, c.reviewedAt.Add(reviewGap)))
}

// Due returns when the models should next be reviewed.
func (c *Core) Due() time.Time { return c.due }

// Wants returns the time after which it needs the ledger's restart times and reports.
func (c *Core) Wants(now time.Time) time.Time { return now.Add(-lookBack) }

// Observe decides a new model for each pool where anything has changed.
func (c *Core) Observe(now time.Time, o Observation) ([]event.Event, error) {
	c.reviewedAt, c.due = now, now.Add(reviewEvery)
	var published []event.Event
	for _, pool := range slices.Sorted(maps.Keys(c.models)) {
		next := cost.Model{
			Revision:       c.revision + uint64(len(published)) + 1,
			Pool:           pool,
			LedgerPosition: o.AsOf,
			Terms:          model.Learn(cost.Presume(c.config, pool, now), pool, o.Habits, o.Restarts[pool]),
			Risks:          c.risks(now, pool, o),
		}
		if last := c.models[pool]; next.Terms != last.Terms || !slices.Equal(next.Risks, last.Risks) {
			published = append(published, event.CostModelPublished{Model: next})
		}
	}
	return published, event.ApplyAll(c, now, published)
}

func (c *Core) risks(now time.Time, pool work.Pool, o Observation) []cost.NodeRisk {
	switch {
	case model.WeighsFailures(&c.config):
		return model.FailureRisks(now, pool, c.poolOf, c.failures)
	case model.WeighsEvictions(&c.config):
		return model.EvictionRisks(now, pool, c.poolOf, o.Evictions)
	}
	return nil
}
