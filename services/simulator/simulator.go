// Package simulator runs a workload through the cores of the production services, on a virtual clock.
package simulator

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/joblog"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/report"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/timeline"
)

// Result is what a simulation found.
type Result struct {
	Answer    *report.Answer    // nil for a sweep
	Summaries []figures.Summary // by policy, and then by the values of a sweep
	Frontier  []figures.Summary // by policy, and then along its dial
	LeftOut   []LeftOut
}

// LeftOut is a job that could never fit, or that its budget's rules refuse.
type LeftOut struct{ Job, Reason string }

// Tables returns the figures for people to read, and then those of the start estimates and of the
// frontier, if there are any.
func (r Result) Tables() []report.Table {
	tables := []report.Table{report.Tabulate(r.Summaries)}
	if starts := report.TabulateStarts(r.Summaries); starts != nil {
		tables = append(tables, starts)
	}
	if len(r.Frontier) > 0 {
		tables = append(tables, report.Tabulate(r.Frontier))
	}
	return tables
}

// Run simulates each policy at each setting, and writes the results under the output directory.
// Bad input is a refusal, and writes nothing.
func Run(ctx context.Context, o Options) (Result, error) {
	p, err := newPlan(o)
	if err != nil {
		return Result{}, refusal.Invalid.Errorf("%v", err)
	}
	if err := os.MkdirAll(o.OutDir, 0o777); err != nil {
		return Result{}, refusal.Invalid.Errorf("--out is not a folder that can be made: %v", err)
	}
	page := report.Page{About: p.about()}
	if tally := p.input.tally; tally != nil {
		if o.Tell != nil {
			o.Tell(tally.Sentences())
		}
		tally.File = filepath.Base(tally.File) // a report is passed around
		page.Input = tally.Sentences()
	}
	if err := p.execute(ctx); err != nil {
		return Result{}, err
	}

	result := Result{LeftOut: p.main[0].leftOut}
	for _, r := range p.main {
		result.Summaries, page.Runs = append(result.Summaries, r.result.Summary), append(page.Runs, r.result)
	}
	for _, point := range p.frontier {
		summary := point.run.result.Summary
		summary.Setting = point.setting.String()
		result.Frontier = append(result.Frontier, summary)
	}
	if n := len(result.LeftOut); n > 0 {
		first := result.LeftOut[0]
		page.Input = append(page.Input,
			fmt.Sprintf("Left out %s that the cluster refuses, such as %s: %s.",
				joblog.Plural(n, "job"), first.Job, first.Reason))
	}
	page.Frontier, result.Answer = result.Frontier, page.Answer()
	return result, writeFile(o.OutDir, "report.html", page.HTML)
}

func (p *plan) execute(ctx context.Context) error {
	runs := p.runs()
	meter := make(progress.Meter, len(runs))
	if p.options.Progress != nil {
		defer meter.Show("Simulating", p.options.Progress, p.options.ProgressIsTerminal)()
	}
	written := map[*workload]bool{}
	for _, r := range runs {
		if !written[r.workload] {
			if err := r.workload.write(); err != nil {
				return err
			}
			written[r.workload] = true
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range runs {
		group.Go(func() error {
			defer meter.Set(i, 1)
			return r.execute(ctx, func(done float64) { meter.Set(i, done) })
		})
	}
	return group.Wait()
}

func (r *run) execute(ctx context.Context, progress func(done float64)) error {
	settings, w := r.options.settings(r.policy), r.workload
	history, watcher := timeline.New(settings, w.window), figures.NewWatcher(settings.Start, w.window)
	settings.Progress = progress
	settings.Watch = func(commit event.Commit, p placement.Service) {
		history.Watch(commit, p)
		watcher.Watch(commit, p)
	}
	r.options.scale(&settings, w.Nodes)
	rent := figures.Rent{Window: w.window}
	settings.Rented = rent.Add
	jobs, err := replay.Run(ctx, w.Trace, settings)
	if err != nil {
		return fmt.Errorf("simulate %s: %w", r, err)
	}
	history.Occupy(jobs)
	summary := figures.Measure(w.Trace, jobs, settings.Config, w.window)
	summary.Setting, summary.StartEstimates = r.setting.String(), figures.MeasureStarts(jobs, settings.Start, w.window)
	summary.Labelling = r.labelling
	if w.foreign {
		summary.Records = figures.MeasureRecords(jobs, w.window, r.options.SpotLoad == 1)
	}
	summary.AddMetrics(watcher.Report())
	if r.options.Scaling != "" {
		summary.Rental = rent.Measure(len(w.Nodes)-len(settings.Templates), jobs)
	}
	r.result, r.leftOut = report.Run{Summary: summary, Timeline: history}, leftOut(jobs)
	return errors.Join(
		writeFile(r.dir, "runs.csv", func(w io.Writer) error { return report.Runs(w, jobs) }),
		writeFile(r.dir, "summary.json", func(w io.Writer) error { return report.JSON(w, summary) }))
}

func leftOut(jobs []replay.Job) (left []LeftOut) {
	for _, j := range jobs {
		if j.Refused != "" {
			left = append(left, LeftOut{j.Name, j.Refused})
		}
	}
	return left
}

func writeFile(dir, name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}
