package rating_test

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Asunción has skipped the midnight that begins a month, and Havana has had it twice.
func zones(t *testing.T) (all []*time.Location) {
	for _, name := range []string{
		"UTC", "Europe/Berlin", "Asia/Kathmandu", "Pacific/Kiritimati", "America/Asuncion", "America/Havana",
		"Africa/Cairo",
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, zone)
	}
	return all
}

func TestAMonthStartsAtItsFirstMoment(t *testing.T) {
	first, _ := rating.ParseMonth("2000-01")
	for _, zone := range zones(t) {
		for month := first; month < first+40*12; month++ {
			start := month.Start(zone)
			if rating.MonthOf(start, zone) != month || rating.MonthOf(start.Add(-1), zone) != month-1 {
				t.Errorf("%s starts at %s", month, start.In(zone))
			}
			if again, err := rating.ParseMonth(month.String()); again != month {
				t.Errorf("%s reads back as %s: %v", month, again, err)
			}
		}
	}
}

func TestThePartsOfAChargeAddUpToTheWhole(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 1)), zones(t)
	for range 5000 {
		var prices rating.History
		prices.Adopt(time.Time{},
			rating.PriceList{
				Rates: []rating.Rate{{Class: work.Spot, PerGPUHour: money.Micros(random.IntN(5_000_000))}},
			})
		run := work.Run{
			Terms: work.Terms{Class: work.Spot, GPUs: unit.GPUs(1 + random.IntN(64_000))}, Outcome: work.Succeeded,
		}
		run.StartedAt = time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(random.Int64N(int64(1500 * unit.Day))))
		run.EndedAt = run.StartedAt.Add(time.Duration(random.Int64N(int64(100 * unit.Day))))

		charge, zone := prices.Charge(run), all[random.IntN(len(all))]
		var sum rating.Part
		for _, part := range charge.Split(run, 0, zone) {
			if !part.Start.Equal(run.StartedAt.Add(sum.Duration)) ||
				rating.MonthOf(part.Start.Add(part.Duration-time.Second), zone) != part.Month {
				t.Fatalf("%+v of %+v is not the next part within its month in %s", part, run, zone)
			}
			sum.Duration, sum.Amount = sum.Duration+part.Duration, sum.Amount+part.Amount
		}
		if sum.Duration != charge.Duration || sum.Amount != charge.Amount {
			t.Fatalf("the parts of %+v come to %+v", charge, sum)
		}
	}
}
