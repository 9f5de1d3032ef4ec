package ledger_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
)

const (
	gpuHour = 3_600_000
	hostile = `'; DROP TABLE charges; -- \N` + "\t"
)

func spotRun(job work.JobID, gpus unit.GPUs, start time.Time, held time.Duration) work.Run {
	return work.Run{
		Attempt: work.AttemptID{Job: job, Number: 1}, Outcome: work.Succeeded, PlacedAt: start, StartedAt: start,
		EndedAt: start.Add(held),
		Terms: work.Terms{
			Class: work.Spot, Budget: 1, Organization: 1, User: hostile, Pool: "A100", GPUs: gpus,
			Guarantee: 2 * time.Hour,
		},
	}
}

// posted returns the charges of runs that have ended.
func posted(price money.Micros, zone *time.Location, runs ...work.Run) (charges []event.Event) {
	var prices rating.History
	prices.Adopt(time.Time{}, rating.PriceList{
		Currency: "EUR", Rates: []rating.Rate{{Class: work.Spot, PerGPUHour: price}},
	})
	for _, run := range runs {
		charge := prices.Charge(run)
		parts := charge.Split(run, 0, zone)
		for i, part := range parts {
			p := rating.Posting{
				ID: rating.PostingID{Attempt: run.Attempt, Number: i + 1}, Terms: run.Terms, Tariff: charge.Tariff,
				Part:   part,
				Waiver: charge.Waiver, SelfEvicted: run.SelfEvicted,
			}
			if i == len(parts)-1 {
				p.Outcome = run.Outcome
			}
			charges = append(charges, event.ChargePosted{Posting: p, InvoiceMonth: part.Month})
		}
	}
	return charges
}

func (f *fixture) record(decided ...event.Event) {
	f.commit(january, decided...)
	f.catchUp()
}

func (f *fixture) usage(q warehouse.UsageQuery, by ...warehouse.Dimension) []warehouse.UsageRow {
	q.By = by
	if q.Zone == nil {
		q.Zone = time.UTC
	}
	rows := must(f.Usage(f.t.Context(), uint64(f.writer.Last()), q))
	for i := range rows {
		rows[i].Currency = ""
	}
	return rows
}

func (f *fixture) expect(got []warehouse.UsageRow, want ...warehouse.UsageRow) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Error(diff)
	}
}

func TestUsageIsSplitAtTheEndOfAMonth(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.record(posted(money.Unit, time.UTC, spotRun(1, 8*unit.GPU, january, 5*time.Hour))...)
	month, midnight := rating.MonthOf(january, time.UTC), january.Add(2*time.Hour)
	before := warehouse.UsageRow{Attempts: 1, GPUMilliSeconds: 16 * gpuHour, Amount: 16 * money.Unit}
	after := warehouse.UsageRow{Attempts: 1, GPUMilliSeconds: 24 * gpuHour, Amount: 24 * money.Unit}
	f.expect(f.usage(warehouse.UsageQuery{Month: month}), before)
	f.expect(f.usage(warehouse.UsageQuery{To: midnight}), before)
	f.expect(f.usage(warehouse.UsageQuery{From: midnight}), after)
	f.expect(f.usage(warehouse.UsageQuery{From: midnight.AddDate(0, 0, 9)}, warehouse.ByDay))
	before.Month, after.Month = month, month+1
	f.expect(f.usage(warehouse.UsageQuery{}, warehouse.ByMonth), before, after)
}

func TestUsageShowsEachAttemptThatRan(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first, second := spotRun(1, 4*unit.GPU, january, time.Hour+time.Minute),
		spotRun(1, 4*unit.GPU, january.Add(2*time.Hour), 2*time.Hour)
	first.Outcome, first.NoticeAt, first.SelfEvicted, second.Attempt.Number = work.Evicted, january.Add(time.Hour),
		true, 2
	displaced := spotRun(2, unit.GPU, january, time.Second)
	displaced.Outcome, displaced.StartedAt = work.Evicted, time.Time{}
	f.record(posted(money.Unit/2, time.UTC, first, second, displaced)...)

	f.expect(f.usage(warehouse.UsageQuery{Only: &warehouse.Scope{User: hostile}}, warehouse.ByUser), warehouse.UsageRow{
		User: hostile, Attempts: 2, Evictions: 1, SelfEvictions: 1, Waived: 1, GPUMilliSeconds: 12 * gpuHour,
		Amount: 4 * money.Unit, Forgone: 2 * money.Unit,
	})
	f.expect(f.usage(warehouse.UsageQuery{Budgets: []work.BudgetID{1}}, warehouse.ByAttempt, warehouse.ByWaiver),
		warehouse.UsageRow{
			Attempt: first.Attempt, Item: invoice.Item{Waiver: rating.GuaranteeBroken},
			Attempts: 1, Evictions: 1, SelfEvictions: 1, Waived: 1, GPUMilliSeconds: 4 * gpuHour,
			Forgone: 2 * money.Unit,
		},
		warehouse.UsageRow{Attempt: second.Attempt, Attempts: 1, GPUMilliSeconds: 8 * gpuHour, Amount: 4 * money.Unit})
	f.expect(f.usage(warehouse.UsageQuery{To: january.Add(30 * time.Minute)}),
		warehouse.UsageRow{Attempts: 1, Waived: 1, GPUMilliSeconds: 2 * gpuHour, Forgone: money.Unit})
	f.expect(f.usage(warehouse.UsageQuery{Only: &warehouse.Scope{User: "' OR 1 = 1 --"}}))
	f.expect(f.usage(warehouse.UsageQuery{Budgets: []work.BudgetID{2}}))
}

func TestDaysAreAsLongAsTheZoneMakesThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.record(posted(money.Unit, time.UTC, spotRun(1, unit.GPU, january, 330*unit.Day))...)
	for name, odd := range map[string]map[string]int64{ // in minutes
		"Europe/Berlin":       {"2026-03-29": 23 * 60, "2026-10-25": 25 * 60},
		"America/Havana":      {"2026-03-08": 23 * 60, "2026-11-01": 25 * 60}, // it has no midnight, and then two
		"Australia/Lord_Howe": {"2026-04-05": 24*60 + 30, "2026-10-04": 24*60 - 30},
	} {
		rows, got := f.usage(warehouse.UsageQuery{Zone: must(time.LoadLocation(name))}, warehouse.ByDay),
			map[string]int64{}
		for _, row := range rows[1 : len(rows)-1] {
			if row.GPUMilliSeconds != 24*gpuHour {
				got[row.Day.String()] = row.GPUMilliSeconds * 60 / gpuHour
			}
		}
		if diff := cmp.Diff(odd, got); diff != "" || len(rows) != 331 {
			t.Errorf("%s has %d days: %s", name, len(rows), diff)
		}
	}
}

func TestAReversalTakesItsChargeBackDayByDay(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	start := january.Add(-5 * unit.Day)
	accrued := posted(333_333, time.UTC, spotRun(1, 700, start, 5*unit.Day))[0].(event.ChargePosted)
	accrued.Outcome = 0
	reversal := event.ChargePosted{Posting: accrued.Reversal()}
	settled := posted(333_333, time.UTC, spotRun(1, 700, start, time.Hour))[0].(event.ChargePosted)
	reversal.ID.Number, settled.ID.Number = 2, 3
	f.record(accrued, reversal, settled)
	f.expect(f.usage(warehouse.UsageQuery{}, warehouse.ByDay),
		warehouse.UsageRow{
			Day: rating.DayOf(start, time.UTC), Attempts: 1, GPUMilliSeconds: 700 * 3600, Amount: settled.Amount,
		})
}

func randomCharges(zone *time.Location) []event.Event {
	random := rand.New(rand.NewPCG(3, 4))
	var runs []work.Run
	for job := range work.JobID(300) {
		start := january.Add(time.Duration(random.Int64N(int64(10*unit.Day))) - 5*unit.Day)
		run := spotRun(job+1, unit.GPUs(1+random.IntN(9000)), start,
			time.Duration(random.Int64N(int64(4*unit.Day)>>random.IntN(8))))
		if random.IntN(3) == 0 {
			run.Outcome, run.NoticeAt = work.Evicted, run.EndedAt
		}
		runs = append(runs, run)
	}
	return posted(1_234_567, zone, runs...)
}

func TestPiecesAddUpToTheirCharges(t *testing.T) {
	t.Parallel()
	f, zone := newFixture(t), must(time.LoadLocation("Asia/Kathmandu"))
	charges := randomCharges(zone)
	f.record(charges...)
	var want warehouse.UsageRow
	for _, e := range charges {
		p := e.(event.ChargePosted).Posting
		want.GPUMilliSeconds += invoice.SumOf(p).GPUMilliSeconds
		want.Amount, want.Forgone = want.Amount+p.Amount, want.Forgone+p.Forgone
		if p.Outcome == work.Evicted {
			want.Evictions++
		}
	}
	cut := january.Add(1234567890123)
	for name, rows := range map[string][]warehouse.UsageRow{
		"whole":  f.usage(warehouse.UsageQuery{}),
		"by day": f.usage(warehouse.UsageQuery{Zone: zone}, warehouse.ByDay, warehouse.ByAttempt),
		"cut": append(f.usage(warehouse.UsageQuery{To: cut}),
			f.usage(warehouse.UsageQuery{From: cut, Zone: zone}, warehouse.ByDay)...),
	} {
		var got warehouse.UsageRow
		for _, r := range rows {
			got.GPUMilliSeconds, got.Evictions = got.GPUMilliSeconds+r.GPUMilliSeconds, got.Evictions+r.Evictions
			got.Amount, got.Forgone = got.Amount+r.Amount, got.Forgone+r.Forgone
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestInvoicesAndTheirChargesComeBackAsTheyWereLogged(t *testing.T) {
	t.Parallel()
	f, b := newFixture(t), books.New()
	apply := func(decided ...event.Event) {
		if err := event.ApplyAll(b, january, decided); err != nil {
			t.Fatal(err)
		}
		f.commit(january, decided...)
	}
	var closed []invoice.Invoice
	closeOldest := func() {
		i, _ := b.Draft(b.Drafts()[0])
		i.Number, i.ClosedAt = b.NextNumber(), january
		closed = append(closed, i)
		apply(event.InvoiceClosed{Invoice: i})
	}
	named := config.Default()
	named.Budgets = config.Budgets{config.OpenBudget(hostile)}.Identify(nil, 0)
	charges := randomCharges(time.UTC)
	apply(append([]event.Event{event.ConfigApplied{Config: named}}, charges...)...)
	closeOldest()
	apply(event.CreditIssued{
		Credit: invoice.Credit{Corrects: 1, Amount: 5, Reason: hostile, Actor: "=1+1"}, Draft: b.Drafts()[0],
	})
	closeOldest()
	f.catchUp()

	asOf := uint64(f.writer.Last())
	for _, want := range closed {
		if diff := cmp.Diff(want, must(f.Invoice(t.Context(), asOf, want.Number))); diff != "" {
			t.Errorf("invoice %d: %s", want.Number, diff)
		}
	}
	for _, waived := range []bool{false, true} {
		var want, got []rating.Posting
		for _, e := range charges {
			if e := e.(event.ChargePosted); e.InvoiceMonth == closed[1].Month && (e.Waiver != 0 || !waived) {
				want = append(want, e.Posting)
			}
		}
		q := warehouse.ChargeQuery{Invoice: closed[1].Key, WaivedOnly: waived, Most: 50}
		for page := must(f.Charges(t.Context(), asOf, q)); len(page) > 0; page = must(f.Charges(t.Context(), asOf, q)) {
			got, q.From = slices.Concat(got, page), page[len(page)-1].ID
			q.From.Number++
		}
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
			t.Errorf("waived only: %t: %s", waived, diff)
		}
	}
}
