package warehouse

import (
	"context"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

const recent = `position <= {as_of:UInt64} AND time > fromUnixTimestamp64Nano({after:Int64})`

// Demand returns the samples taken after a time, in the order of the log.
func (w *Warehouse) Demand(ctx context.Context, asOf uint64, after time.Time) ([]ledgerquery.Sample, error) {
	rows, err := query[struct {
		Time          time.Time `ch:"time"`
		Pool          string    `ch:"pool"`
		Capacity      int64     `ch:"capacity_gpu_millis"`
		Level         int64     `ch:"level_gpu_millis"`
		Peak          int64     `ch:"peak_gpu_millis"`
		Wait          int64     `ch:"longest_spot_wait_ns"`
		Organizations []uint32  `ch:"organizations"`
		Levels        []int64   `ch:"organization_levels"`
		Peaks         []int64   `ch:"organization_peaks"`
	}](ctx, w, asOf, `
		SELECT * EXCEPT (position, idx) FROM (
			SELECT * FROM demand FINAL WHERE `+recent+`
			ORDER BY position DESC LIMIT {most:UInt64} BY pool
		) ORDER BY position, idx`,
		clickhouse.Parameters{"after": nanoseconds(after), "most": strconv.Itoa(ledgerquery.MaxSamples)})

	var samples []ledgerquery.Sample
	for _, r := range rows {
		s := event.DemandSampled{
			Pool:            work.Pool(r.Pool),
			Capacity:        unit.GPUs(r.Capacity),
			Level:           unit.GPUs(r.Level),
			Peak:            unit.GPUs(r.Peak),
			LongestSpotWait: time.Duration(r.Wait),
		}
		for i, org := range r.Organizations {
			s.Organizations = append(s.Organizations,
				event.OrganizationDemand{
					Organization: work.BudgetID(org), Level: unit.GPUs(r.Levels[i]), Peak: unit.GPUs(r.Peaks[i]),
				})
		}
		samples = append(samples, ledgerquery.Sample{At: r.Time.UTC(), DemandSampled: s})
	}
	return samples, err
}

// SpotFeedback returns, for each pool, what was recorded of spot work after a time.
func (w *Warehouse) SpotFeedback(
	ctx context.Context, asOf uint64, after time.Time,
) (map[work.Pool]quota.Feedback, error) {
	rows, err := query[struct {
		Pool       string `ch:"pool"`
		Attempts   uint64 `ch:"ended"`
		Evictions  uint64 `ch:"evictions"`
		Broken     uint64 `ch:"breaks"`
		BrokenGPUs int64  `ch:"broken_gpus"`
		Wait       int64  `ch:"wait"`
	}](ctx, w, asOf, `
		SELECT pool, ended, evictions, breaks, broken_gpus, wait
		FROM (
			SELECT pool, count() AS ended, countIf(displaced) AS evictions,
				countIf(displaced AND guarantee_broken) AS breaks,
				sumIf(gpu_millis, displaced AND guarantee_broken) AS broken_gpus
			FROM attempts FINAL WHERE class = 'spot' AND start_time IS NOT NULL AND `+recent+` GROUP BY pool
		) AS outcomes FULL JOIN (
			SELECT pool, max(longest_spot_wait_ns) AS wait FROM demand FINAL WHERE `+recent+` GROUP BY pool
		) AS waits USING (pool)
		SETTINGS join_use_nulls = 0`,
		clickhouse.Parameters{"after": nanoseconds(after)})

	pools := map[work.Pool]quota.Feedback{}
	for _, r := range rows {
		pools[work.Pool(r.Pool)] = quota.Feedback{
			Attempts:    int(r.Attempts),
			Evictions:   int(r.Evictions),
			Broken:      int(r.Broken),
			BrokenGPUs:  unit.GPUs(r.BrokenGPUs),
			LongestWait: time.Duration(r.Wait),
		}
	}
	return pools, err
}

// RestartTimes returns, for each pool, the mean time from placement to start of the attempts that
// were not their job's first, and whose end was recorded after a time.
func (w *Warehouse) RestartTimes(
	ctx context.Context, asOf uint64, after time.Time,
) (map[work.Pool]time.Duration, error) {
	rows, err := query[struct {
		Pool string `ch:"pool"`
		Mean int64  `ch:"mean"`
	}](ctx, w, asOf, `
		SELECT pool, intDiv(sum(dateDiff('nanosecond', place_time, assumeNotNull(start_time))), toInt64(count())) AS mean
		FROM attempts FINAL WHERE attempt > 1 AND start_time IS NOT NULL AND `+recent+` GROUP BY pool`,
		clickhouse.Parameters{"after": nanoseconds(after)})

	means := map[work.Pool]time.Duration{}
	for _, r := range rows {
		means[work.Pool(r.Pool)] = time.Duration(r.Mean)
	}
	return means, err
}

// Evictions returns the nodes that spot attempts were displaced from in the day up to a time, by
// pool and name.
func (w *Warehouse) Evictions(ctx context.Context, asOf uint64, now time.Time) ([]ledgerquery.NodeEvictions, error) {
	rows, err := query[struct {
		Pool     string    `ch:"pool"`
		Node     string    `ch:"node"`
		LastHour uint64    `ch:"last_hour"`
		LastDay  uint64    `ch:"last_day"`
		Latest   time.Time `ch:"latest"`
	}](ctx, w, asOf, `
		SELECT pool, arrayJoin(nodes) AS node, countIf(time > fromUnixTimestamp64Nano({hour_ago:Int64})) AS last_hour,
			count() AS last_day, max(time) AS latest
		FROM attempts FINAL WHERE class = 'spot' AND displaced AND `+recent+`
		GROUP BY pool, node ORDER BY pool, node`,
		clickhouse.Parameters{"after": nanoseconds(now.Add(-unit.Day)), "hour_ago": nanoseconds(now.Add(-time.Hour))})

	var nodes []ledgerquery.NodeEvictions
	for _, r := range rows {
		nodes = append(nodes, ledgerquery.NodeEvictions{
			Pool: work.Pool(r.Pool), Node: work.NodeName(r.Node), LastHour: int(r.LastHour), LastDay: int(r.LastDay),
			Latest: r.Latest.UTC(),
		})
	}
	return nodes, err
}
