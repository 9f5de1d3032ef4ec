//go:build !client

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func importDemandCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demand FILE",
		Short: "Train the forecasts on the last six weeks of another scheduler's jobs",
		Long: `Train a cluster's forecasts on the last six weeks of another scheduler's jobs, so that the forecasts are
useful from the first day. Only the number of GPUs in use is sent, by pool and organization. No jobs are
created, and nothing is billed.

It is safe to run the command again. Importing a day again replaces the earlier import of that day.`,
		Example: "  ebb import demand sacct.txt --dry-run\n  ebb import demand sacct.txt --time-zone Europe/Oslo --pool a100_80=A100-SXM4-80GB\n  ebb import demand --undo",
	}
	o := simulator.DemandOptions{}
	var pools []string
	var dryRun, undo bool
	flags := command.Flags()
	flags.StringArrayVar(&pools, "pool", nil,
		"`[MODEL=]POOL`: the pool for a GPU model of the file, or for all jobs that match none; may be repeated")
	flags.Var(value(&o.Start, "DATE", "", parseTime), "start",
		"the date of the file's time 0 (default the day of its first job, if it has dates)")
	addReadingFlags(flags, &o.Reading, "the cluster's calendar.time_zone")
	flags.BoolVar(&dryRun, "dry-run", false, "print what would be imported, and import nothing")
	flags.BoolVar(&undo, "undo", false, "remove all imported demand, instead of importing a FILE")
	command.MarkFlagsMutuallyExclusive("undo", "dry-run")
	command.MarkFlagsMutuallyExclusive("undo", "pool")
	command.Args = func(command *cobra.Command, args []string) error {
		if undo {
			return takes(0, 0, "no file with --undo")(command, args)
		}
		return oneFile(command, args)
	}

	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		c, capacity, err := budgetsAndPools(ctx, r)
		if err != nil {
			return err
		}
		o.Now, o.Zone = time.Now().UTC(), cmp.Or(o.Zone, c.Calendar.Location())
		o.Budgets, o.Pools = c.Budgets.Identify(nil, 0), slices.Sorted(maps.Keys(capacity))
		if o.PoolOf, err = parsePools(pools, o.Pools); err != nil {
			return err
		}
		if undo {
			return undoImports(ctx, r, o.Pools, o.Now)
		}
		o.Path = args[0]
		days, sentences, err := simulator.PastDemand(o)
		tell(sentences)
		if err != nil {
			return err
		}
		summary, err := sendDays(ctx, r, days, o.Budgets, dryRun)
		if err != nil {
			return err
		}
		return r.print(summary, func(w io.Writer) error { return show.DemandImport(w, summary, capacity, dryRun) })
	})
}

func parsePools(flags []string, pools []work.Pool) (map[string]work.Pool, error) {
	poolOf := map[string]work.Pool{}
	for _, text := range flags {
		model, pool, found := strings.Cut(text, "=")
		if !found {
			model, pool = "", text
		}
		poolOf[strings.ToLower(model)] = work.Pool(pool)
		if !slices.Contains(pools, work.Pool(pool)) {
			return nil, refusal.Invalid.Errorf("--pool names %.80q, expected one of the cluster's GPU models: %s",
				pool, pools)
		}
	}
	return poolOf, nil
}

// sendDays takes a pool's days together, and in order.
func sendDays(
	ctx context.Context, r *remote, days []event.PastDemand, budgets config.Budgets, dryRun bool,
) (*ebbv1.DemandImport, error) {
	summary := &ebbv1.DemandImport{}
	var p *ebbv1.PoolImport
	for i, day := range days {
		if p.GetPool() != string(day.Pool) {
			p = &ebbv1.PoolImport{Pool: string(day.Pool), StartTime: codec.EncodeTime(day.Start)}
			summary.Pools = append(summary.Pools, p)
		}
		request := demandRequest(day, budgets)
		p.EndTime, p.PeakGpus = codec.EncodeTime(day.End()), slices.Max(append([]float64{p.GetPeakGpus()},
			request.GetPeakGpus()...))
		p.Days++
		if dryRun {
			continue
		}
		answer, err := r.ImportDemand(ctx, request)
		if err != nil && i > 0 {
			tell([]string{fmt.Sprintf("The import stopped after %d of %d days. Run it again to import the rest.",
				i, len(days))})
		}
		if err != nil {
			return nil, err
		} else if answer.GetChanged() {
			p.DaysChanged++
		}
	}
	return summary, nil
}

// undoImports replaces each day that forecasts look at by one without samples.
func undoImports(ctx context.Context, r *remote, pools []work.Pool, now time.Time) error {
	var days []event.PastDemand
	for _, pool := range pools {
		for day := ledgerquery.OldestPastDay(now); day.Before(now); day = day.Add(unit.Day) {
			days = append(days, event.PastDemand{Pool: pool, Start: day})
		}
	}
	summary, err := sendDays(ctx, r, days, nil, false)
	if err != nil {
		return err
	}
	return r.print(summary, func(w io.Writer) error { return show.DemandUndone(w, summary) })
}

// budgetsAndPools returns the config in force, and the GPUs of each pool.
func budgetsAndPools(ctx context.Context, r *remote) (config.Config, map[work.Pool]float64, error) {
	inForce, err := r.GetConfig(ctx, &ebbv1.GetConfigRequest{})
	if err != nil {
		return config.Config{}, nil, err
	}
	if inForce.GetPartial() {
		return config.Config{}, nil, errors.New("importing demand needs a token with the role admin")
	}
	c, err := clusterfile.Parse([]byte(inForce.GetDocument()))
	if err != nil {
		return c, nil, fmt.Errorf("read the cluster's config, which may be of a newer release: %w", err)
	}
	capacity := map[work.Pool]float64{}
	for request, more := (&ebbv1.ListNodesRequest{}), true; more; more = request.GetPageToken() != "" {
		page, err := r.ListNodes(ctx, request)
		if err != nil {
			return c, nil, err
		}
		for _, n := range page.GetNodes() {
			if n.GetGpus() > 0 {
				capacity[work.Pool(n.GetGpuModel())] += n.GetGpus()
			}
		}
		request.PageToken = page.GetNextPageToken()
	}
	if len(capacity) == 0 {
		return c, nil, refusal.Unfit.Errorf(
			"the cluster has no pool to import demand into, because no node with a GPU has joined; " +
				"start an agent first")
	}
	return c, capacity, nil
}

// demandRequest takes budgets whose ids count from 1 in their order.
func demandRequest(day event.PastDemand, budgets config.Budgets) *ebbv1.ImportDemandRequest {
	floats := func(series []unit.GPUs) []float64 { return codec.Each(series, unit.GPUs.Float) }
	return &ebbv1.ImportDemandRequest{
		Pool: string(day.Pool), StartTime: codec.EncodeTime(day.Start), LevelGpus: floats(day.Levels),
		PeakGpus: floats(day.Peaks),
		Organizations: codec.Each(day.Organizations, func(o event.OrganizationSeries) *ebbv1.OrganizationSamples {
			return &ebbv1.OrganizationSamples{
				Organization: budgets[o.Organization-1].Path, LevelGpus: floats(o.Levels), PeakGpus: floats(o.Peaks),
			}
		}),
	}
}
