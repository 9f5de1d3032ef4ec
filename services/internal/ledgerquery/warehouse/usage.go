package warehouse

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// The limits of a usage report.
const (
	maxUsageRows = 100_000
	maxUsageDays = 3660
)

// longestCharge is more than any month lasts.
const longestCharge = 33 * unit.Day

// The ledger counts nanoseconds in 64 bits, which reach from the one to the other.
var (
	dawn = time.Unix(0, 0)
	dusk = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// A Dimension is what usage can be broken down by. Dimensions are numbered as in the API.
type Dimension uint8

// The dimensions.
const (
	ByBudget Dimension = iota + 1
	ByUser
	ByPool
	ByClass
	ByDay
	ByMonth
	ByOrganization
	ByAttempt
	ByGuarantee
	ByPrice
	ByWaiver
)

var dimensionParameters = map[Dimension]string{
	ByBudget: "by_budget", ByUser: "by_user", ByPool: "by_pool", ByClass: "by_class", ByMonth: "by_month",
	ByOrganization: "by_organization", ByAttempt: "by_attempt", ByGuarantee: "by_guarantee", ByPrice: "by_price",
	ByWaiver: "by_waiver",
}

// A UsageQuery selects charges, and what to break them down by. What is left out selects all.
type UsageQuery struct {
	From, To time.Time
	Month    rating.Month // as billing had it, whatever the zone is now
	Budgets  []work.BudgetID
	Only     *Scope
	By       []Dimension
	Zone     *time.Location // that days go by
}

// A Scope is the attempts of one user, and all those of some budgets.
type Scope struct {
	User    string
	Budgets []work.BudgetID
}

// A UsageRow sums the use that has the same values in the dimensions that were asked for.
type UsageRow struct {
	invoice.Item
	Day          rating.Day
	Organization work.BudgetID
	User         string
	Attempt      work.AttemptID
	Currency     string
	Sample       bool

	Attempts, Evictions, SelfEvictions, Waived int
	GPUMilliSeconds                            int64
	Amount, Forgone                            money.Micros
}

type usageRow struct {
	Day             int64  `ch:"by_day"`
	Month           string `ch:"by_month"`
	Organization    uint32 `ch:"by_organization"`
	Budget          uint32 `ch:"by_budget"`
	User            string `ch:"by_user"`
	Pool            string `ch:"by_pool"`
	Class           string `ch:"by_class"`
	Job             uint64 `ch:"by_job"`
	Attempt         uint32 `ch:"by_attempt"`
	Guarantee       int64  `ch:"by_guarantee"`
	PerGPUHour      int64  `ch:"by_price"`
	Waiver          string `ch:"by_waiver"`
	Currency        string `ch:"currency"`
	Sample          bool   `ch:"sample_price"`
	Attempts        uint64 `ch:"attempts"`
	Evictions       uint64 `ch:"evictions"`
	SelfEvictions   uint64 `ch:"self_evictions"`
	Waived          uint64 `ch:"waived"`
	GPUMilliSeconds int64  `ch:"gpu_milli_seconds"`
	Amount          int64  `ch:"amount"`
	Forgone         int64  `ch:"forgone"`
}

//go:embed usage.sql
var usageSQL string

// Usage sums the charges of the attempts that ran. It refuses a report that would be too large.
func (w *Warehouse) Usage(ctx context.Context, asOf uint64, q UsageQuery) ([]UsageRow, error) {
	parameters := q.parameters()
	var days calendar
	if slices.Contains(q.By, ByDay) {
		var err error
		days, err = w.daysOf(ctx, asOf, q)
		if err != nil || days.starts == nil {
			return nil, err
		}
	}
	parameters["days"] = array(days.starts)
	rows, err := query[usageRow](ctx, w, asOf, usageSQL, parameters)
	if len(rows) > maxUsageRows {
		return nil, refusal.Invalid.Errorf(
			"that gives more than %d rows, expected fewer dimensions, one budget or a shorter period", maxUsageRows)
	}
	return codec.Each(rows, func(r usageRow) UsageRow {
		return UsageRow{
			Item: invoice.Item{
				Month: monthNamed(r.Month), Budget: work.BudgetID(r.Budget), Pool: work.Pool(r.Pool),
				Class:     named[work.Class](r.Class),
				Guarantee: time.Duration(r.Guarantee), PerGPUHour: money.Micros(r.PerGPUHour),
				Waiver: named[rating.Waiver](r.Waiver),
			},
			Day: days.eve + rating.Day(r.Day), Organization: work.BudgetID(r.Organization), User: r.User,
			Attempt: work.AttemptID{Job: work.JobID(r.Job), Number: int(r.Attempt)}, Currency: r.Currency,
			Sample:   r.Sample,
			Attempts: int(r.Attempts), Evictions: int(r.Evictions), SelfEvictions: int(r.SelfEvictions),
			Waived:          int(r.Waived),
			GPUMilliSeconds: r.GPUMilliSeconds, Amount: money.Micros(r.Amount), Forgone: money.Micros(r.Forgone),
		}
	}), err
}

// period returns the query's ends, within the ledger's reach.
func (q UsageQuery) period() (from, to time.Time) {
	return reachable(q.From), reachable(cmp.Or(q.To, dusk))
}

func reachable(t time.Time) time.Time {
	if t.After(dusk) {
		return dusk
	}
	return unit.Later(t, dawn)
}

func (q UsageQuery) parameters() clickhouse.Parameters {
	from, to := q.period()
	earliest, latest := from.Add(-longestCharge), to // that a charge in the period can start
	if q.Month != 0 {
		earliest, latest = (q.Month - 1).Start(time.UTC), (q.Month + 1).End(time.UTC)
	}
	only := cmp.Or(q.Only, &Scope{})
	parameters := clickhouse.Parameters{
		"from": nanoseconds(from), "to": nanoseconds(to), "month": q.Month.String(),
		"earliest": nanoseconds(reachable(earliest)), "latest": nanoseconds(reachable(latest)),
		"any_budget": strconv.FormatBool(q.Budgets == nil), "budgets": array(q.Budgets),
		"everyone": strconv.FormatBool(q.Only == nil), "user": hexed(only.User), "seen": array(only.Budgets),
		"most": strconv.Itoa(maxUsageRows + 1),
	}
	for dimension, name := range dimensionParameters {
		parameters[name] = strconv.FormatBool(slices.Contains(q.By, dimension))
	}
	return parameters
}

// A calendar is some days in a row. ClickHouse is told when they start, since its own table of
// zones need not agree with the one that billing cuts months by.
type calendar struct {
	eve    rating.Day // the day before the first
	starts []int64    // in nanoseconds, with the end of the last
}

// daysOf returns the days in which a query may find use.
func (w *Warehouse) daysOf(ctx context.Context, asOf uint64, q UsageQuery) (calendar, error) {
	spans, err := query[struct {
		First time.Time `ch:"first"`
		Last  time.Time `ch:"last"`
	}](ctx, w, asOf, `
		SELECT min(start_time) AS first, max(addSeconds(start_time, abs(seconds))) AS last FROM charges
		WHERE position <= {as_of:UInt64}
			AND start_time >= fromUnixTimestamp64Nano({earliest:Int64}) AND start_time < fromUnixTimestamp64Nano({latest:Int64})
		HAVING count() > 0`, q.parameters())
	if err != nil || len(spans) == 0 {
		return calendar{}, err
	}
	from, to := q.period()
	first := rating.DayOf(unit.Later(spans[0].First, from), q.Zone)
	last := min(rating.DayOf(spans[0].Last, q.Zone), rating.DayOf(to, q.Zone))
	if last-first > maxUsageDays {
		return calendar{}, refusal.Invalid.Errorf(
			"there is use from %s to %s, expected at most %d days in a report by day", first, last, maxUsageDays)
	}
	days := calendar{eve: first - 1}
	for day := first; day <= last+1; day++ {
		days.starts = append(days.starts, day.Start(q.Zone).UnixNano())
	}
	return days, nil
}
