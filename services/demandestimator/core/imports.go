package core

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/model/outlook"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// importLull is how long it waits for an import's next day, so that it learns once from them all.
const importLull = 2 * time.Second

// A Digest identifies the samples of one imported day.
type Digest = [sha256.Size]byte

// digestOf is zero for a day without samples, as for one that was never imported.
func digestOf(p event.PastDemand) Digest {
	if len(p.Levels) == 0 {
		return Digest{}
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %d %d", p.Start.Unix(), p.DemandSeries, p.Organizations))
}

// Organization returns the id of a budget at the top level, or 0.
func (c *Core) Organization(name string) work.BudgetID { return c.organizations[name] }

// Import decides to forecast from a day of past demand. It decides nothing if it has that very day.
func (c *Core) Import(now time.Time, past event.PastDemand, actor string) ([]event.Event, error) {
	slices.SortFunc(past.Organizations, func(a, b event.OrganizationSeries) int {
		return int(a.Organization) - int(b.Organization)
	})
	if err := check(now, past); err != nil {
		return nil, err
	}
	if c.imported[ledgerquery.PoolDayOf(past.Pool, past.Start)] == digestOf(past) {
		return nil, nil
	}
	decided := []event.Event{event.DemandImported{PastDemand: past, Actor: actor}}
	return decided, event.ApplyAll(c, now, decided)
}

func check(now time.Time, p event.PastDemand) error {
	start := p.Start.Format(time.RFC3339Nano)
	switch {
	case !p.Start.Equal(p.Start.Truncate(event.PastInterval)):
		return refusal.Invalid.Errorf("start_time is %s, expected a multiple of five minutes", start)
	case now.Sub(p.Day()) > ledgerquery.MaxPastAge+unit.Day:
		return refusal.Invalid.Errorf("start_time is %s, expected a time in the last %s",
			start, unit.FormatDuration(ledgerquery.MaxPastAge))
	case p.End().Sub(p.Day()) >= unit.Day:
		return refusal.Invalid.Errorf(
			"%d samples from %s run into the next day, expected a request for each day by UTC", len(p.Levels), start)
	case p.End().After(now.Add(event.PastInterval)): // a client's clock may be a little ahead
		return refusal.Invalid.Errorf("%d samples from %s run into the future", len(p.Levels), start)
	case len(p.Organizations) > ledgerquery.MaxPastOrganizations:
		return refusal.Invalid.Errorf("organizations has %d items, expected at most %d",
			len(p.Organizations), ledgerquery.MaxPastOrganizations)
	}
	all := []event.DemandSeries{p.DemandSeries}
	for i, o := range p.Organizations {
		all = append(all, o.DemandSeries)
		if i > 0 && o.Organization == p.Organizations[i-1].Organization {
			return refusal.Invalid.Errorf("organizations names one twice")
		}
	}
	for _, s := range all {
		if len(s.Levels) != len(p.Levels) || len(s.Peaks) != len(p.Levels) {
			return refusal.Invalid.Errorf("level_gpus and peak_gpus have %d and %d values, expected %d of each",
				len(s.Levels), len(s.Peaks), len(p.Levels))
		}
		for i, level := range s.Levels {
			if level > s.Peaks[i] || s.Peaks[i] > p.Peaks[i] {
				return refusal.Invalid.Errorf(
					"sample %d has a level above its peak, or an organization's peak above the pool's", i)
			}
		}
	}
	return nil
}

// applyImport begins the outlook afresh, since that learns only in the order of time.
func (c *Core) applyImport(at time.Time, e event.DemandImported) {
	if c.imported == nil {
		c.imported = map[ledgerquery.PoolDay]Digest{}
	}
	tooOld := at.Add(-ledgerquery.MaxPastAge - unit.Day).Unix()
	maps.DeleteFunc(c.imported, func(day ledgerquery.PoolDay, _ Digest) bool { return day.Day < tooOld })
	c.imported[ledgerquery.PoolDayOf(e.Pool, e.Start)] = digestOf(e.PastDemand)
	if c.settings != nil {
		c.outlook, c.due = outlook.New(*c.settings), at.Add(importLull)
	}
}

// WantsImports reports whether it has yet to learn from the imported days.
func (c *Core) WantsImports() bool { return len(c.imported) > 0 && c.outlook.Through.IsZero() }
