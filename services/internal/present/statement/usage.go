package statement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

type use = *ebbv1.UsageRow

var dimensions = map[ebbv1.Dimension]field[use]{
	ebbv1.Dimension_DIMENSION_BUDGET:       text("budget", use.GetBudget),
	ebbv1.Dimension_DIMENSION_USER:         text("user", use.GetUser),
	ebbv1.Dimension_DIMENSION_POOL:         text("pool", use.GetPool),
	ebbv1.Dimension_DIMENSION_CLASS:        text("class", func(r use) string { return className(r.GetClass()) }),
	ebbv1.Dimension_DIMENSION_DAY:          text("day", use.GetDay),
	ebbv1.Dimension_DIMENSION_MONTH:        text("month", use.GetMonth),
	ebbv1.Dimension_DIMENSION_ORGANIZATION: text("organization", use.GetOrganization),
	ebbv1.Dimension_DIMENSION_ATTEMPT:      text("attempt", use.GetAttempt),
	ebbv1.Dimension_DIMENSION_GUARANTEE: text("guarantee", func(r use) string {
		return guarantee(r.GetGuarantee())
	}),
	ebbv1.Dimension_DIMENSION_PRICE: numeric("price", func(r use) string {
		return exactly(r.GetPerGpuHourMicros())
	}),
	ebbv1.Dimension_DIMENSION_WAIVER: text("waiver", func(r use) string { return waiverName(r.GetWaiver()) }),
}

func usageTable(u *ebbv1.Usage, figures ...field[use]) Table {
	keys := codec.Each(u.GetGroupBy(), func(d ebbv1.Dimension) field[use] { return dimensions[d] })
	return tabulate(u.GetRows(), append(keys, figures...)...)
}

// UsageCSV has a column for each dimension, and then the figures.
func UsageCSV(u *ebbv1.Usage) Table {
	return usageTable(u,
		numeric("attempts", func(r use) string { return count(r.GetAttempts()) }),
		numeric("evictions", func(r use) string { return count(r.GetEvictions()) }),
		numeric("self_evictions", func(r use) string { return count(r.GetSelfEvictions()) }),
		numeric("waived_attempts", func(r use) string { return count(r.GetWaivedAttempts()) }),
		numeric("gpu_hours", func(r use) string { return gpuHours(r.GetGpuMilliSeconds(), 6) }),
		numeric("charged", func(r use) string { return exactly(r.GetChargeMicros()) }),
		numeric("forgone", func(r use) string { return exactly(r.GetForgoneMicros()) }),
		text("currency", use.GetCurrency),
		text("sample_price", func(r use) string { return fmt.Sprint(r.GetSamplePrice()) }))
}

func denomination(r use) string { return r.GetCurrency() + when(r.GetSamplePrice(), " (sample price)") }

// Usage lays out a usage report.
func Usage(u *ebbv1.Usage) Document {
	d := Document{Title: "GPU usage", Facts: []Fact{{Name: "Period", Value: usagePeriod(u)}}}
	if u.GetBudget() != "" {
		d.Facts = append(d.Facts, Fact{Name: "Budget", Value: u.GetBudget()})
	}
	var amounts []int64
	var held int64
	charged := map[string]int64{}
	for _, r := range u.GetRows() {
		amounts, held = append(amounts, r.GetChargeMicros(), r.GetForgoneMicros()), held+r.GetGpuMilliSeconds()
		charged[denomination(r)] += r.GetChargeMicros()
	}
	amount := aligned(2, amounts...)
	d.add("", usageTable(u,
		numeric("attempts", func(r use) string { return count(r.GetAttempts()) }),
		numeric("evictions", func(r use) string { return count(r.GetEvictions()) }),
		numeric("own", func(r use) string { return count(r.GetSelfEvictions()) }),
		numeric("waived", func(r use) string { return count(r.GetWaivedAttempts()) }),
		numeric("GPU-hours", func(r use) string { return gpuHours(r.GetGpuMilliSeconds(), 3) }),
		numeric("charged", func(r use) string { return amount(r.GetChargeMicros()) }),
		numeric("forgone", func(r use) string { return amount(r.GetForgoneMicros()) }),
		text("currency", denomination)))

	d.Totals = []Fact{{Name: "GPU-hours", Value: gpuHours(held, 3)}}
	for _, name := range slices.Sorted(maps.Keys(charged)) {
		d.Totals = append(d.Totals, Fact{Name: "Charged", Value: amount(charged[name]) + " " + name, Foremost: true})
	}
	d.Caution = when(slices.ContainsFunc(u.GetRows(), use.GetSamplePrice),
		"Amounts at a sample price are examples. Nobody is billed for them.")
	d.Notes = []string{
		"A running attempt is counted when it ends, or when the month ends.",
		"Own: spot attempts that were evicted by an hp job of the same organization.",
	}
	if slices.ContainsFunc(u.GetRows(), func(r use) bool { return r.GetEvictions()+r.GetWaivedAttempts() > 0 }) {
		d.Notes = append(d.Notes,
			"Waived: attempts that were free because their guarantee was broken or their node was suspect. "+
				"Forgone is what they would have cost.")
	}
	return d
}

func usagePeriod(u *ebbv1.Usage) string {
	zone := zoneNamed(u.GetTimeZone())
	end := func(word string, t *timestamppb.Timestamp) string {
		return when(t != nil, word+strings.TrimSuffix(t.AsTime().In(zone).Format(time.DateTime), ":00")+" ")
	}
	return cmp.Or(end("from ", u.GetStartTime())+end("until ", u.GetEndTime()), "all time ") + "(" + u.GetTimeZone() +
		")"
}
