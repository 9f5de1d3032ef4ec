package warehouse

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// Habits returns what was reported after a time, by pool and organization.
func (w *Warehouse) Habits(ctx context.Context, asOf uint64, after time.Time) ([]ledgerquery.Habit, error) {
	rows, err := query[struct {
		Pool            string `ch:"pool"`
		Organization    uint32 `ch:"organization"`
		CheckpointEvery int64  `ch:"checkpoint_every"`
		Restart         int64  `ch:"restart"`
	}](ctx, w, asOf, `
		WITH kind = 'checkpoint' AND span_ns > 0 AS is_interval, kind = 'working' AND span_ns > 0 AS is_restart
		SELECT pool, organization,
			intDivOrZero(sumIf(span_ns, is_interval), toInt64(countIf(is_interval))) AS checkpoint_every,
			intDivOrZero(sumIf(span_ns, is_restart), toInt64(countIf(is_restart))) AS restart
		FROM reports FINAL WHERE `+recent+` GROUP BY pool, organization ORDER BY pool, organization`,
		clickhouse.Parameters{"after": nanoseconds(after)})

	var habits []ledgerquery.Habit
	for _, r := range rows {
		habits = append(habits, ledgerquery.Habit{
			Pool: work.Pool(r.Pool), Organization: work.BudgetID(r.Organization),
			CheckpointEvery: time.Duration(r.CheckpointEvery), Restart: time.Duration(r.Restart),
		})
	}
	return habits, err
}
