// Package simulator runs a workload through the production cores on a virtual clock.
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
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/report"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Options are the flags of ebb sim.
type Options struct {
	NodesPath, JobsPath, OutDir string

	Config   config.Config
	Policies []config.Policy
	Start    time.Time
	Warmup   time.Duration
	Until    time.Duration
	Check    bool

	CheckpointEvery, RestartCost, Notice, Guarantee time.Duration
}

// Result is what a simulation found.
type Result struct {
	Summaries []figures.Summary // by policy
	LeftOut   []LeftOut
}

// LeftOut is a job that could never have started.
type LeftOut struct{ Job, Reason string }

// Table returns the figures as rows of cells, with a column for each policy.
func (r Result) Table() (table [][]string) {
	for _, row := range report.Rows(r.Summaries) {
		table = append(table, append([]string{row.Name}, row.Values...))
	}
	return table
}

// Run simulates each policy, and writes the results under the output directory.
// Bad input is a refusal, and writes nothing.
func Run(ctx context.Context, o Options) (Result, error) {
	t, err := trace.Read(o.NodesPath, o.JobsPath)
	if err != nil {
		return Result{}, refusal.Invalid.Errorf("%v", err)
	}
	window := figures.Window{From: o.Warmup, To: o.Until}
	if o.Until == 0 {
		window.To = t.Jobs[len(t.Jobs)-1].Submit
	}
	if window.From > window.To {
		return Result{}, refusal.Invalid.Errorf("--warmup is %s, expected at most %s, where the workload ends",
			unit.FormatDuration(window.From), unit.FormatDuration(window.To))
	}

	result := Result{Summaries: make([]figures.Summary, len(o.Policies))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, policy := range o.Policies {
		group.Go(func() error {
			settings := o.settings(policy)
			jobs, err := replay.Run(ctx, t, settings)
			if err != nil {
				return fmt.Errorf("simulate %s: %w", policy, err)
			}
			if result.Summaries[i] = figures.Measure(t.Nodes, jobs, settings.Config, window); i == 0 {
				result.LeftOut = leftOut(jobs)
			}
			dir := filepath.Join(o.OutDir, string(policy))
			return errors.Join(
				writeFile(dir, "runs.csv", func(w io.Writer) error { return report.Runs(w, jobs) }),
				writeFile(dir, "summary.json", func(w io.Writer) error { return report.JSON(w, result.Summaries[i]) }))
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	workload := fmt.Sprintf("%s: %d jobs on %d nodes, measured from day %.1f to day %.1f.",
		filepath.Base(o.JobsPath), len(t.Jobs), len(t.Nodes), window.From.Hours()/24, window.To.Hours()/24)
	return result, writeFile(o.OutDir, "report.html", func(w io.Writer) error { return report.HTML(w, workload, result.Summaries) })
}

func (o Options) settings(policy config.Policy) replay.Settings {
	c := o.Config
	c.Policy = policy
	c.Jobs.CheckpointEvery, c.Jobs.RestartCost = o.CheckpointEvery, o.RestartCost
	c.Jobs.Notice, c.Jobs.MaxNotice = o.Notice, o.Notice
	c.Spot.Guarantees = []time.Duration{o.Guarantee}
	return replay.Settings{Config: c, Start: o.Start, Until: o.Until, Check: o.Check}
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
