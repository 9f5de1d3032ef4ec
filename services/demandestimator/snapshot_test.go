package demandestimator_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/demandestimator/model/orglinear"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/snapshottest"
)

func TestARestoredServiceEqualsOneThatFoldedTheWholeLog(t *testing.T) {
	h := &snapshottest.History{Now: time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)}
	day := func(pool work.Pool, daysAgo time.Duration, level unit.GPUs) event.PastDemand {
		return event.PastDemand{
			Pool: pool, Start: h.Now.Add(-daysAgo * unit.Day),
			DemandSeries: event.DemandSeries{Levels: []unit.GPUs{level}, Peaks: []unit.GPUs{level}},
		}
	}
	repeated := day("A", 2, unit.GPU)
	for _, e := range []event.Event{
		event.DemandImported{PastDemand: day("B", 3, unit.GPU)},
		snapshottest.Config(t, "budgets: [{name: a, children: [{name: x}]}, {name: b}]"),
		event.DemandSampled{Pool: "A"},
		event.ForecastPublished{Forecast: forecast.Forecast{Revision: 1, Pool: "A"}},
		event.DemandImported{PastDemand: repeated},
		event.DemandImported{PastDemand: day("A", 3, 2*unit.GPU)},
		snapshottest.Config(t, "{policy: static, spot: {guarantees: [30m]}, calendar: {time_zone: Asia/Tokyo}}"),
		event.ForecastPublished{Forecast: forecast.Forecast{Revision: 2, Pool: "A"}},
	} {
		h.Add(5*time.Minute, e)
	}
	fresh := func() *demandestimator.Service { return demandestimator.New(nil, nil) }
	snapshottest.Check(t, h, fresh, func(s *demandestimator.Service, now time.Time) []event.Event {
		if s.Due().IsZero() {
			return nil
		}
		sample := event.DemandSampled{Pool: "A", Capacity: 64 * unit.GPU, Level: unit.GPU, Peak: unit.GPU}
		published, err := s.Observe(now, 1, []ledgerquery.Sample{{At: now, DemandSampled: sample}})
		imported, importErr := s.Import(now, repeated, "ada")
		if err != nil || importErr != nil {
			t.Fatal(err, importErr)
		}
		return append(published, imported...)
	}, cmpopts.IgnoreTypes(&orglinear.Model{})) // untrained, and slow to compare
}
