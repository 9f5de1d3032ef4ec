package warehouse

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ImportedDemand returns the latest import of each pool and day that begins after a time, by start and pool.
func (w *Warehouse) ImportedDemand(ctx context.Context, asOf uint64, after time.Time) ([]event.PastDemand, error) {
	rows, err := query[struct {
		Pool               string    `ch:"pool"`
		Start              time.Time `ch:"start_time"`
		Levels             []int64   `ch:"levels"`
		Peaks              []int64   `ch:"peaks"`
		Organizations      []uint32  `ch:"organizations"`
		OrganizationLevels [][]int64 `ch:"organization_levels"`
		OrganizationPeaks  [][]int64 `ch:"organization_peaks"`
	}](ctx, w, asOf, `
		SELECT * EXCEPT (position, idx, time, actor) FROM (
			SELECT * FROM imported_demand FINAL
			WHERE `+recent+` AND toStartOfDay(start_time) > fromUnixTimestamp64Nano({after:Int64})
			ORDER BY position DESC, idx DESC LIMIT 1 BY pool, toStartOfDay(start_time)
		) ORDER BY start_time, pool`,
		clickhouse.Parameters{"after": nanoseconds(after)})

	var days []event.PastDemand
	for _, r := range rows {
		past := event.PastDemand{
			Pool: work.Pool(r.Pool), Start: r.Start.UTC(), DemandSeries: codec.DecodeSeries(r.Levels, r.Peaks),
		}
		for i, org := range r.Organizations {
			past.Organizations = append(past.Organizations,
				event.OrganizationSeries{
					Organization: work.BudgetID(org),
					DemandSeries: codec.DecodeSeries(r.OrganizationLevels[i], r.OrganizationPeaks[i]),
				})
		}
		days = append(days, past)
	}
	return days, err
}
