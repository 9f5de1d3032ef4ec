package quotaallocator_test

import (
	"context"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/forecast"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/snapshottest"
	"github.com/ebb-scheduler/ebb/services/quotaallocator"
)

// evictingLedger says that half of pool A's spot attempts were evicted.
type evictingLedger struct{}

func (evictingLedger) SpotFeedback(context.Context, uint64, time.Time) (map[work.Pool]quota.Feedback, error) {
	return map[work.Pool]quota.Feedback{"A": {Attempts: 10, Evictions: 5, Broken: 5, BrokenGPUs: 8 * unit.GPU}}, nil
}

func TestARestoredServiceEqualsOneThatFoldedTheWholeLog(t *testing.T) {
	h := &snapshottest.History{Now: time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)}
	fresh := func() *quotaallocator.Service { return quotaallocator.New(evictingLedger{}) }
	wake := func(s *quotaallocator.Service, now time.Time) []event.Event {
		decided, err := s.Wake(t.Context(), now, 0)
		if err != nil {
			t.Fatal(err)
		}
		return decided
	}
	publish := func() {
		s := fresh()
		h.Fold(t, s)
		h.Add(0, wake(s, h.Now)...)
	}
	evicted := event.AttemptEnded{Run: work.Run{
		Terms: work.Terms{Pool: "A", Class: work.Spot}, Outcome: work.Evicted,
	}}
	for i, policy := range []string{"ebb", "gfs", "reactive"} {
		h.Add(time.Minute, snapshottest.Config(t, "{spot: {guarantees: [1h]}, policy: "+policy+"}"))
		for _, pool := range []work.Pool{"A", "B"} {
			h.Add(time.Minute, event.DemandSampled{Pool: pool, LongestSpotWait: 2 * time.Hour})
			h.Add(time.Minute, event.ForecastPublished{Forecast: forecast.Forecast{
				Revision: uint64(i + 1), Pool: pool, Capacity: 200 * unit.GPU, Rises: []forecast.Rise{{
					Horizon: time.Hour, OrgLinearPeak: 120 * unit.GPU,
					Quantiles: []forecast.Quantile{{Probability: 0.9, GPUs: 20 * unit.GPU}},
				}},
			}})
			publish()
		}
		h.Add(time.Minute, evicted)
	}
	snapshottest.Check(t, h, fresh, wake)
}
