package billing_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/snapshottest"
)

func TestARestoredServiceEqualsOneThatFoldedTheWholeLog(t *testing.T) {
	h := &snapshottest.History{Now: time.Date(2026, 1, 30, 0, 0, 0, 0, time.UTC)}
	charge := func(s billing.Service, now time.Time) []event.Event {
		s.Charge(now)
		return s.Take()
	}
	// A refusal is a decision too: it shows as no events.
	closeAndCredit := func(s billing.Service, now time.Time) []event.Event {
		_, _ = s.Close(now, core.CloseOrder{Actor: "ada", Before: now})
		keys := s.Books().Drafts()
		if first := s.Books().Closed(1); first != nil {
			keys = append(keys, first.Key)
		}
		for _, key := range keys {
			_, _ = s.Credit(now, core.CreditOrder{Invoice: key, Amount: money.Unit, Reason: "outage", Actor: "ada", RequestID: "r1"})
		}
		return s.Take()
	}
	commit := func(decide func(billing.Service, time.Time) []event.Event) {
		s := billing.New()
		h.Fold(t, s)
		decided := decide(s, h.Now)
		if len(decided) == 0 {
			t.Fatalf("nothing is decided at %v", h.Now)
		}
		h.Add(0, decided...)
	}
	start := func(job work.JobID, budget, organization work.BudgetID) work.Run {
		run := work.Run{Attempt: work.AttemptID{Job: job, Number: 1}, PlacedAt: h.Now, StartedAt: h.Now}
		run.Terms = work.Terms{
			Class: work.Spot, Budget: budget, Organization: organization, User: "ada", Pool: "A", GPUs: 2 * unit.GPU,
			Guarantee: time.Hour,
		}
		h.Add(time.Minute, event.AttemptStarted{Attempt: run.Attempt, At: run.StartedAt, Terms: run.Terms})
		return run
	}
	end := func(run work.Run, outcome work.Outcome, noticeAt time.Time) {
		run.Outcome, run.NoticeAt, run.EndedAt = outcome, noticeAt, h.Now
		h.Add(time.Minute, event.AttemptEnded{Run: run})
	}

	h.Add(0, snapshottest.Config(t, `{budgets: [{name: a, children: [{name: x}]}, {name: b}],
		prices: {currency: EUR, rates: [{class: spot, per_gpu_hour: 1}]}}`))
	long, lost, evicted, short := start(4, 2, 1), start(3, 3, 3), start(2, 1, 1), start(1, 3, 3)
	h.Add(time.Minute, event.AttemptEvicted{Attempt: evicted.Attempt})
	evicted.Cause, evicted.SelfEvicted = work.ByDrain, true
	end(evicted, work.Evicted, h.Now)
	end(short, work.Succeeded, time.Time{})
	commit(charge)
	frozen := work.Interruption{Start: h.Now, Duration: time.Hour}
	h.Add(2*time.Hour, event.AttemptInterrupted{Attempt: long.Attempt, Interruption: frozen})
	long.Interruptions = long.Interruptions.With(frozen)
	lastHeartbeat := h.Now
	h.Add(3*unit.Day, event.DemandSampled{})
	commit(charge)
	commit(closeAndCredit)
	h.Add(time.Hour, event.InvoiceNumbersSkipped{Through: 5})
	h.Add(time.Hour, snapshottest.Config(t, `{budgets: [{name: c}], invoices: {issuer: IT},
		calendar: {time_zone: Asia/Tokyo}, prices: {currency: JPY, rates: [{class: spot, per_gpu_hour: 150}]}}`))
	start(5, 1, 1)
	end(lost, work.Evicted, lastHeartbeat) // which takes back January's charge
	commit(charge)
	h.Add(30*unit.Day, event.DemandSampled{})
	commit(closeAndCredit)
	h.Add(time.Hour, event.AttemptStopOrdered{Attempt: long.Attempt})
	end(long, work.Succeeded, time.Time{})

	snapshottest.Check(t, h, billing.New, closeAndCredit, cmp.Options{
		// Only a running attempt's time of its next charge means anything.
		cmp.FilterPath(func(p cmp.Path) bool {
			return p.Last().String() == ".due" && !strings.Contains(p.String(), "running")
		}, cmp.Ignore()),
		cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".running" },
			cmp.Transformer("items", func(tree any) any {
				return reflect.ValueOf(tree).MethodByName("Items").Call(nil)[0].Interface()
			})),
	})
}
