// Package study measures how each policy is affected by errors in users' estimates and by the cost of a restart. Before
// it reports a mean completion time, it checks for each size of job that the mean converges as runs get longer.
package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Limits on the options.
const (
	MinJobsPerRun = 100
	MaxJobsPerRun = 500_000
	MaxSeeds      = 100
	maxSigma      = 5
	maxCells      = 1000
	// With these the longest run still fits in a time.Duration, however often its jobs restart.
	maxRestartCost = time.Hour
)

// growth is how much longer each run of a cell is than the one before.
const growth = 4

// Options are the flags of ebb study.
type Options struct {
	Mixes               []Mix
	NodesPath, JobsPath string // in place of Mixes and JobsPerRun
	Policies            []config.Policy
	Without             []config.Part
	// Every pair of these is a cell. If both are nil, the cells are those of the published study.
	Sigmas       []float64
	RestartCosts []time.Duration
	ErrorModel   ErrorModel
	Seeds        int
	JobsPerRun   int
	// MaxJobsPerRun bounds the longer runs that are made where a verdict is unknown.
	MaxJobsPerRun int
	Check         bool

	// Progress is where a long study says how far it has got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// A Friction is what keeps a scheduler from the ideal.
type Friction struct {
	Sigma       float64 // the deviation of the logarithm of estimate over duration
	RestartCost time.Duration
}

// ParseSigma reads an error of estimates.
func ParseSigma(text string) (float64, error) {
	sigma, err := strconv.ParseFloat(text, 64)
	if ok := err == nil && sigma >= 0 && sigma <= maxSigma; !ok {
		return 0, fmt.Errorf("expected a number from 0 to %d, such as 2 or 0.5", maxSigma)
	}
	return max(0, sigma), nil // not -0
}

func (o Options) frictions() (all []Friction) {
	if o.Sigmas == nil && o.RestartCosts == nil {
		return []Friction{{0, 0}, {2, 0}, {0, meanDuration / 20}, {2, meanDuration / 20}, {0, meanDuration / 5}}
	}
	for _, cost := range orZero(o.RestartCosts) {
		for _, sigma := range orZero(o.Sigmas) {
			all = append(all, Friction{sigma, cost})
		}
	}
	return all
}

func orZero[T any](values []T) []T {
	if len(values) == 0 {
		return make([]T, 1)
	}
	return values
}

// A Result is what a study found.
type Result struct {
	Cells []Cell // by mix, then policy, then friction
	// LeftOut counts the jobs of the user's trace that its nodes could never hold.
	LeftOut int
}

type study struct {
	Options
	trace    *trace.Trace // nil unless it is the user's own
	inquiry  []*inquiry
	outcomes map[run]*outcome
}

// An inquiry is a cell, and the lengths of the runs that it is judged by.
type inquiry struct {
	Cell
	friction Friction
	lengths  []int
}

// Run simulates every cell at its length and at a quarter of that. Where the verdict is then
// unknown, it goes on to longer runs. Bad input is a refusal.
func Run(ctx context.Context, o Options) (Result, error) {
	s, err := newStudy(o)
	if err != nil {
		return Result{}, refusal.Invalid.Errorf("%v", err)
	}
	for open, doing := slices.Clone(s.inquiry), "Simulating"; len(open) > 0; doing = "Lengthening runs with no verdict" {
		if err := s.execute(ctx, open, doing); err != nil {
			return Result{}, err
		}
		open = slices.DeleteFunc(open, func(q *inquiry) bool { return !s.lengthen(q) })
	}
	var result Result
	for _, q := range s.inquiry {
		result.Cells = append(result.Cells, q.Cell)
	}
	result.LeftOut = s.outcomes[s.runs(s.inquiry[0], s.JobsPerRun)[0]].leftOut
	return result, nil
}

func newStudy(o Options) (*study, error) {
	s := &study{Options: o, outcomes: map[run]*outcome{}}
	if o.JobsPath != "" {
		if err := s.readTrace(); err != nil {
			return nil, err
		}
	}
	if cells := len(s.Mixes) * len(s.Policies) * max(1, len(o.Sigmas)) * max(1, len(o.RestartCosts)); cells > maxCells {
		return nil, fmt.Errorf("the mixes, policies, sigmas and restart costs make %d cells, expected at most %d",
			cells, maxCells)
	}
	if slices.Max(orZero(o.RestartCosts)) > maxRestartCost {
		return nil, errors.New("--restart-cost is too long, expected at most 1h")
	}
	for _, mix := range s.Mixes {
		for _, policy := range s.Policies {
			for _, f := range s.frictions() {
				cell := Cell{
					Mix: mix, Policy: policy, ErrorModel: s.ErrorModel, Sigma: f.Sigma,
					RestartCostSeconds: f.RestartCost.Seconds(),
				}
				s.inquiry = append(s.inquiry, &inquiry{cell, f, []int{s.JobsPerRun / growth, s.JobsPerRun}})
			}
		}
	}
	first := s.runs(s.inquiry[0], 1)[0]
	if err := replay.Validate(s.workload(first), s.settings(first)); err != nil {
		return nil, fmt.Errorf("set up the cluster: %w", err)
	}
	return s, nil
}

func (s *study) readTrace() (err error) {
	if s.trace, err = trace.Read(s.NodesPath, s.JobsPath); err != nil {
		return err
	}
	jobs := len(s.trace.Jobs)
	if jobs < MinJobsPerRun {
		return fmt.Errorf("%s has too few jobs to judge stability by: %d, expected at least %d",
			s.JobsPath, jobs, MinJobsPerRun)
	}
	s.Mixes, s.JobsPerRun, s.MaxJobsPerRun = []Mix{OwnTrace}, jobs, jobs
	return nil
}

// runs returns those of one length that a cell needs, by seed.
func (s *study) runs(q *inquiry, jobs int) (runs []run) {
	for seed := range uint64(s.Seeds) {
		runs = append(runs, newRun(q.Mix, q.Policy, q.friction, jobs, seed+1))
	}
	return runs
}

// execute makes the runs that some cells lack, and judges those cells.
func (s *study) execute(ctx context.Context, open []*inquiry, doing string) error {
	var runs []run
	for _, q := range open {
		for _, jobs := range q.lengths {
			for _, r := range s.runs(q, jobs) {
				if s.outcomes[r] == nil {
					runs, s.outcomes[r] = append(runs, r), &outcome{}
				}
			}
		}
	}
	if err := s.simulateAll(ctx, runs, doing); err != nil {
		return err
	}
	for _, q := range open {
		samples := make([]sample, len(q.lengths))
		for i, jobs := range q.lengths {
			samples[i].jobs = jobs
			for _, r := range s.runs(q, jobs) {
				samples[i].outcomes = append(samples[i].outcomes, s.outcomes[r])
			}
		}
		if samples[1].outcomes[0].bySize[allSizes].jobs == 0 {
			return refusal.Invalid.Errorf("no job after the warm-up fits the nodes of %s; ebb sim says why",
				s.NodesPath)
		}
		q.judge(samples)
	}
	return nil
}

func (s *study) simulateAll(ctx context.Context, runs []run, doing string) error {
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.jobs, a.jobs) }) // so that the cores finish together
	meter := make(progress.Meter, len(runs))
	if s.Progress != nil && len(runs) > 0 {
		defer meter.Show(doing, s.Progress, s.ProgressIsTerminal)()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range runs {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			defer meter.Set(i, 1)
			o, err := s.simulate(ctx, r, func(done float64) { meter.Set(i, done) })
			if err == nil {
				*s.outcomes[r] = *o
			}
			return err
		})
	}
	return group.Wait()
}

// lengthen asks for a longer run of a cell that has no verdict, and reports whether it did.
func (s *study) lengthen(q *inquiry) bool {
	longer := growth * slices.Max(q.lengths)
	if q.Verdict != Unknown || longer > s.MaxJobsPerRun {
		return false
	}
	q.lengths = append(q.lengths, longer)
	return true
}
