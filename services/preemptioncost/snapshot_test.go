package preemptioncost_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/snapshottest"
	"github.com/ebb-scheduler/ebb/services/preemptioncost"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/core"
)

func TestARestoredServiceEqualsOneThatFoldedTheWholeLog(t *testing.T) {
	h := &snapshottest.History{Now: time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)}
	fresh := func() *preemptioncost.Service { return preemptioncost.New(nil) }
	review := func(s *preemptioncost.Service, now time.Time) []event.Event {
		published, err := s.Observe(now, core.Observation{
			AsOf: 7, Restarts: map[work.Pool]time.Duration{"A": time.Minute},
			Evictions: []ledgerquery.NodeEvictions{{Pool: "A", Node: "n1", LastHour: 8, LastDay: 8, Latest: now}},
		})
		if err != nil {
			t.Fatal(err)
		}
		return published
	}
	join := func(node work.NodeName, pool work.Pool) event.Event {
		return event.NodeJoined{Inventory: work.Inventory{Node: node, Pool: pool}}
	}
	for _, e := range []event.Event{
		snapshottest.Config(t, "policy: gfs"),
		join("n1", "A"),
		join("n2", "B"),
		event.AttemptEnded{Run: work.Run{Terms: work.Terms{Pool: "A", Class: work.Spot}, Outcome: work.Evicted}},
		snapshottest.Config(t, "prices: {currency: EUR, rates: [{class: spot, per_gpu_hour: 2}]}"),
		join("n2", "C"),
	} {
		h.Add(time.Minute, e)
		s := fresh()
		h.Fold(t, s)
		h.Add(time.Second, review(s, h.Now)...)
	}
	snapshottest.Check(t, h, fresh, review)
}
