// Package core holds the demand estimator's logic, and does no I/O. It turns the ledger's demand samples into
// forecasts.
package core

import (
	"reflect"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/model/outlook"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// Core is the estimator's state. The zero Core is that of an empty log.
type Core struct {
	config   config.Config
	revision uint64
	due      time.Time
	// outlook is what has been learnt from the ledger, so that only newer samples need be asked for.
	outlook  *outlook.Outlook
	settings *outlook.Settings // of the outlook; nil before the first config

	organizations map[string]work.BudgetID
	imported      map[ledgerquery.PoolDay]Digest // of the days that forecasts could still look at
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		c.configure(e.Config)
		c.due = at
	case event.DemandSampled:
		c.due = at
	case event.DemandImported:
		c.applyImport(at, e)
	case event.ForecastPublished:
		c.revision = e.Revision
	}
	return nil
}

func (c *Core) configure(next config.Config) {
	c.config, c.organizations = next, map[string]work.BudgetID{}
	for _, b := range next.Budgets {
		if b.Parent == 0 {
			c.organizations[b.Path] = b.ID
		}
	}
	if settings := outlook.SettingsOf(next); !reflect.DeepEqual(&settings, c.settings) {
		c.settings, c.outlook = &settings, outlook.New(settings)
	}
}

// Due returns when there is something new to forecast from, or the zero time.
func (c *Core) Due() time.Time { return c.due }

// Wants returns the time after which it needs the ledger's samples.
func (c *Core) Wants(now time.Time) time.Time {
	if c.outlook.Through.IsZero() {
		return now.Add(-outlook.Recall)
	}
	return c.outlook.Through
}

// Observe learns from the samples that it wanted, as of a position of the log, and decides a
// forecast for each pool of the latest.
func (c *Core) Observe(now time.Time, asOf uint64, samples []ledgerquery.Sample) ([]event.Event, error) {
	c.due = time.Time{}
	var published []event.Event
	for _, s := range samples {
		if pool := c.outlook.Add(s); s.At.Equal(samples[len(samples)-1].At) {
			f := pool.Forecast(c.config.Spot)
			f.Revision, f.LedgerPosition = c.revision+uint64(len(published))+1, asOf
			published = append(published, event.ForecastPublished{Forecast: f})
		}
	}
	return published, event.ApplyAll(c, now, published)
}

// Training returns the training that is due, or nil. Forecasts go on meanwhile with the old model.
func (c *Core) Training() outlook.Training { return c.outlook.Training() }

// Adopt takes the result of a training.
func (c *Core) Adopt(trained outlook.Trained) { c.outlook.Adopt(trained) }
