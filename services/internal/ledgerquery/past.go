package ledgerquery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Limits on imported demand. Forecasts look no further back, and a day must fit in a request.
const (
	MaxPastAge           = 42 * unit.Day
	MaxPastOrganizations = 250
)

// OldestPastDay returns the first whole day that forecasts look at.
func OldestPastDay(now time.Time) time.Time {
	return now.Add(-MaxPastAge).Truncate(unit.Day).Add(unit.Day)
}

// A PoolDay is what an import replaces.
type PoolDay struct {
	Pool work.Pool
	Day  int64 // its midnight, in seconds since 1970
}

// PoolDayOf returns the one that a time falls in.
func PoolDayOf(pool work.Pool, t time.Time) PoolDay {
	return PoolDay{pool, t.Truncate(unit.Day).Unix()}
}

// Gather turns some consecutive samples of a pool into series, for its busiest organizations.
func Gather(start time.Time, samples []event.DemandSampled) event.PastDemand {
	series := func() event.DemandSeries {
		return event.DemandSeries{Levels: make([]unit.GPUs, len(samples)), Peaks: make([]unit.GPUs, len(samples))}
	}
	past := event.PastDemand{Pool: samples[0].Pool, Start: start, DemandSeries: series()}
	parts, weights := map[work.BudgetID]event.DemandSeries{}, map[work.BudgetID]unit.GPUs{}
	for i, s := range samples {
		past.Levels[i], past.Peaks[i] = s.Level, s.Peak
		for _, d := range s.Organizations {
			if _, ok := parts[d.Organization]; !ok {
				parts[d.Organization] = series()
			}
			parts[d.Organization].Levels[i], parts[d.Organization].Peaks[i] = d.Level, d.Peak
			weights[d.Organization] += d.Peak
		}
	}
	busiest := slices.SortedFunc(maps.Keys(parts), func(a, b work.BudgetID) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b))
	})
	for _, id := range slices.Sorted(slices.Values(busiest[:min(len(busiest), MaxPastOrganizations)])) {
		past.Organizations = append(past.Organizations, event.OrganizationSeries{
			Organization: id, DemandSeries: parts[id],
		})
	}
	return past
}

// Merge returns a cluster's own samples and the imported ones, in the order of time. Where a day
// was imported it holds, since a cluster that stood beside the old one saw none of its demand.
// The last of the cluster's own samples stay, and stay last, since forecasts begin from them.
func Merge(own []Sample, imported []event.PastDemand) []Sample {
	if len(own) == 0 || len(imported) == 0 {
		return own
	}
	latest, days := own[len(own)-1].At, map[PoolDay]event.PastDemand{}
	var merged []Sample
	for _, past := range imported {
		days[PoolDayOf(past.Pool, past.Start)] = past
		for i := 0; i < len(past.Levels) && past.At(i).Before(latest); i++ {
			merged = append(merged, sampleOf(past, i))
		}
	}
	for _, s := range own {
		past, ok := days[PoolDayOf(s.Pool, s.At)]
		if covered := ok && !s.At.Before(past.Start) && s.At.Before(past.At(len(past.Levels))); !covered ||
			s.At.Equal(latest) {
			merged = append(merged, s)
		}
	}
	slices.SortStableFunc(merged, func(a, b Sample) int { return a.At.Compare(b.At) })
	return merged
}

func sampleOf(past event.PastDemand, i int) Sample {
	s := Sample{past.At(i), event.DemandSampled{Pool: past.Pool, Level: past.Levels[i], Peak: past.Peaks[i]}}
	for _, o := range past.Organizations {
		if o.Peaks[i] > 0 {
			s.Organizations = append(s.Organizations, event.OrganizationDemand{
				Organization: o.Organization, Level: o.Levels[i], Peak: o.Peaks[i],
			})
		}
	}
	return s
}

// ImportedDemand returns the latest import of each pool and day that begins after a time, by start and pool.
func (m *Memory) ImportedDemand(_ context.Context, asOf uint64, after time.Time) ([]event.PastDemand, error) {
	if asOf > m.position {
		return nil, ErrStale
	}
	days := map[PoolDay]event.PastDemand{}
	for _, r := range m.imports.between(after, asOf) {
		if r.value.Day().After(after) {
			days[PoolDayOf(r.value.Pool, r.value.Start)] = r.value
		}
	}
	return slices.SortedFunc(maps.Values(days), func(a, b event.PastDemand) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Pool, b.Pool))
	}), nil
}
