package warehouse

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// MaxUsageRows is the most rows that a usage report may have.
const MaxUsageRows = 100_000

// A UsageQuery selects a period, and what to break it down by.
type UsageQuery struct {
	From, To                          time.Time
	ByBudget, ByUser, ByPool, ByClass bool
	// Only is nil for every attempt.
	Only *Scope
}

// A Scope is the attempts of one user, and all those of some budgets.
type Scope struct {
	User    string
	Budgets []work.BudgetID
}

// A UsageRow sums the attempts that have the same values in the dimensions that were asked for.
type UsageRow struct {
	Budget    uint32  `ch:"by_budget"`
	User      string  `ch:"by_user"`
	Pool      string  `ch:"by_pool"`
	Class     string  `ch:"by_class"`
	Currency  string  `ch:"currency"`
	Sample    bool    `ch:"sample_price"`
	Attempts  uint64  `ch:"attempts"`
	Evictions uint64  `ch:"evictions"`
	GPUHours  float64 `ch:"gpu_hours"`
	Charge    int64   `ch:"charged"`
	Forgone   int64   `ch:"forgone"`
}

// Usage sums the attempts that ran in a period and have ended. GPU time is cut at the period's
// ends; a charge or an eviction counts in the period where the use ended. It returns one row
// more than MaxUsageRows if there are too many.
func (w *Warehouse) Usage(ctx context.Context, asOf uint64, q UsageQuery) ([]UsageRow, error) {
	only := cmp.Or(q.Only, &Scope{})
	return query[UsageRow](ctx, w, asOf, `
		WITH toUnixTimestamp64Nano(assumeNotNull(start_time)) AS began,
			began + used_ns AS ended,
			ended < {to:Int64} AS settled
		SELECT if({by_budget:Bool}, budget, toUInt32(0)) AS by_budget,
			if({by_user:Bool}, user, '') AS by_user,
			if({by_pool:Bool}, pool, '') AS by_pool,
			if({by_class:Bool}, class, '') AS by_class,
			currency, sample_price,
			count() AS attempts,
			countIf(settled AND outcome = 'evicted') AS evictions,
			toFloat64(sum(toInt128(gpu_millis) * (least(ended, {to:Int64}) - greatest(began, {from:Int64})))) / 3.6e15 AS gpu_hours,
			sumIf(charge_micros, settled) AS charged,
			sumIf(forgone_micros, settled) AS forgone
		FROM (SELECT * FROM attempts FINAL WHERE position <= {as_of:UInt64} AND start_time IS NOT NULL
			AND ({everyone:Bool} OR user = unhex({user_hex:String}) OR budget IN {budgets:Array(UInt32)})
			AND time >= fromUnixTimestamp64Nano({from:Int64})) AS a
		LEFT JOIN (SELECT * FROM charges FINAL WHERE position <= {as_of:UInt64}
			AND time >= fromUnixTimestamp64Nano({from:Int64})) AS c USING (job, attempt)
		WHERE began < {to:Int64} AND ended >= {from:Int64}
		GROUP BY by_budget, by_user, by_pool, by_class, currency, sample_price
		ORDER BY by_budget, by_user, by_pool, by_class, currency, sample_price
		LIMIT {most:UInt64}
		SETTINGS join_use_nulls = 0`,
		clickhouse.Parameters{
			"from":      nanoseconds(q.From),
			"to":        nanoseconds(q.To),
			"by_budget": strconv.FormatBool(q.ByBudget),
			"by_user":   strconv.FormatBool(q.ByUser),
			"by_pool":   strconv.FormatBool(q.ByPool),
			"by_class":  strconv.FormatBool(q.ByClass),
			"everyone":  strconv.FormatBool(q.Only == nil),
			"user_hex":  hex.EncodeToString([]byte(only.User)), // a parameter's text is read with escapes
			"budgets":   "[" + strings.Join(wire.Each(only.Budgets, func(id work.BudgetID) string { return fmt.Sprint(id) }), ",") + "]",
			"most":      strconv.Itoa(MaxUsageRows + 1),
		})
}

// Stories folds every event of some jobs, each job's in the order of the log.
func (w *Warehouse) Stories(ctx context.Context, asOf uint64, jobs []work.JobID, into event.Folder) error {
	rows, err := query[struct {
		Time  time.Time `ch:"time"`
		Event string    `ch:"event"`
	}](ctx, w, asOf, `
		SELECT time, event FROM job_events FINAL
		WHERE job IN {jobs:Array(UInt64)} AND position <= {as_of:UInt64} ORDER BY job, position, idx`,
		clickhouse.Parameters{"jobs": "[" + strings.Join(wire.Each(jobs, work.JobID.String), ",") + "]"})
	if err != nil {
		return err
	}
	for _, r := range rows {
		encoded := &ebbv1.Event{}
		if err := proto.Unmarshal([]byte(r.Event), encoded); err != nil {
			return fmt.Errorf("decode an event from the ledger: %w", err)
		}
		e, err := wire.DecodeEvent(encoded)
		if err != nil {
			return err
		}
		if err := into.Apply(r.Time.UTC(), e); err != nil {
			return err
		}
	}
	return nil
}
