package simulator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/backtest"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// maxBacktestSamples bounds the samples that are cut from a jobs file.
const maxBacktestSamples = 5_000_000

// BacktestOptions are the flags of ebb backtest. One of the two paths is given.
type BacktestOptions struct {
	JobsPath, SeriesPath string
	// Config gives the horizons, the quantile, the calendar, and how often a jobs file is sampled.
	Config config.Config
	Start  time.Time
	Warmup time.Duration

	// Progress is where a long backtest says how far it has got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// Backtest scores the forecasters on a workload's owner demand, or on a series of demand.
func Backtest(ctx context.Context, o BacktestOptions) ([]backtest.Score, error) {
	read := o.readSeries
	if o.JobsPath != "" {
		read = o.readJobs
	}
	samples, err := read()
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	shown := make(progress.Meter, 1)
	if o.Progress != nil {
		defer shown.Show("Scoring", o.Progress, o.ProgressIsTerminal)()
	}
	scores, err := backtest.Run(ctx, samples, o.Config, o.Start.Add(o.Warmup), func(done float64) {
		shown.Set(0, done)
	})
	if err == nil && len(scores) == 0 {
		err = refusal.Invalid.Errorf(
			"the demand ends at %s, which leaves no whole guarantee of %s to score after a --warmup of %s; shorten that, or give more history",
			unit.FormatDuration(samples[len(samples)-1].At.Sub(o.Start)),
			unit.FormatDuration(o.Config.Spot.Guarantees[0]), unit.FormatDuration(o.Warmup))
	}
	return scores, err
}

// readSeries takes each pool for one organization, since a series does not tell them apart.
func (o BacktestOptions) readSeries() ([]ledgerquery.Sample, error) {
	points, err := trace.ReadSeries(o.SeriesPath)
	samples := make([]ledgerquery.Sample, len(points))
	for i, p := range points {
		samples[i] = ledgerquery.Sample{At: o.Start.Add(p.End), DemandSampled: event.DemandSampled{
			Pool: p.Pool, Level: p.GPUs, Peak: p.GPUs,
			Organizations: []event.OrganizationDemand{{Organization: 1, Level: p.GPUs, Peak: p.GPUs}},
		}}
	}
	return samples, err
}

// readJobs samples demand as placement would if no job ever waited, up to the last submission.
func (o BacktestOptions) readJobs() ([]ledgerquery.Sample, error) {
	jobs, err := trace.ReadJobs(o.JobsPath)
	if err != nil {
		return nil, err
	}
	changes, meters := ownerChanges(jobs), map[work.Pool]*meter{}
	for _, c := range changes {
		meters[c.pool] = &meter{}
	}
	every, end, pools := o.Config.Spot.RefreshEvery, jobs[len(jobs)-1].Submit, slices.Sorted(maps.Keys(meters))
	switch n := int(end/every) * len(pools); {
	case len(pools) == 0:
		return nil, fmt.Errorf("%s has no owner demand, expected some HP or budgeted jobs with GPUs", o.JobsPath)
	case n == 0:
		return nil, fmt.Errorf("%s has its last submission at %s, before the first sample at %s",
			o.JobsPath, unit.FormatDuration(end), unit.FormatDuration(every))
	case n > maxBacktestSamples:
		return nil, fmt.Errorf("%s gives %d samples, expected at most %d; raise spot.refresh_every",
			o.JobsPath, n, maxBacktestSamples)
	}
	var samples []ledgerquery.Sample
	for at := every; at <= end; at += every {
		for ; len(changes) > 0 && changes[0].at <= at; changes = changes[1:] {
			meters[changes[0].pool].add(changes[0])
		}
		for _, pool := range pools {
			samples = append(samples, ledgerquery.Sample{At: o.Start.Add(at), DemandSampled: meters[pool].sample(pool)})
		}
	}
	return samples, nil
}

func ownerChanges(jobs []trace.Job) (changes []change) {
	ids := map[string]work.BudgetID{}
	for _, j := range jobs {
		if !j.Class.Owner() || j.GPUs == 0 || j.Duration == 0 {
			continue
		}
		if ids[j.Organization()] == 0 {
			ids[j.Organization()] = work.BudgetID(len(ids) + 1)
		}
		pool, id := work.Pool(cmp.Or(j.Models, "any")), ids[j.Organization()]
		changes = append(changes, change{j.Submit, pool, id, j.TotalGPUs()}, change{
			j.Submit + j.Duration, pool, id, -j.TotalGPUs(),
		})
	}
	sortChanges(changes)
	return changes
}
