// Package faults tests a production cluster under load and faults. It runs the cluster on loopback and injects faults
// repeatedly. Then it repairs the cluster, requires it to make progress, and checks that nothing was lost or
// duplicated.
package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// maxFaults keeps the attempts of a run within the 100,000 rows of one report of usage.
const maxFaults = 500

// The load fills about half the GPUs, so the queue that each fault leaves is worked off, with
// evictions, before the next few have come.
const (
	nodes   = 32
	rate    = 20
	runTime = 2 * time.Second
)

// Options describe a run. Its paths are absolute.
type Options struct {
	// Ebb and NATS are binaries. Dir gets the data and the log of every process.
	Ebb, NATS, Dir string
	// WrongClockEbb is Ebb built with testdata/overlay.json.
	WrongClockEbb string
	Seed          uint64
	Faults        int
	// Lease is a leader's, and NodeLease a node's.
	Lease, NodeLease time.Duration
	// Outage is how long ClickHouse stays down.
	Outage time.Duration
	// Progress gets a line for each fault.
	Progress io.Writer
}

type run struct {
	cluster
	Options
	pulse     pulse
	lingering errgroup.Group
	takeovers latency.Sample
	elections latency.Sample
	realJobs  []generator.Receipt
	machines  *fleet.Fleet
	// longJobs are those that ran through an outage, and were then cancelled.
	longJobs []generator.Receipt
}

// Run returns an error if the cluster stopped making progress, and else what the checks found.
func Run(ctx context.Context, o Options) (_ *Result, err error) {
	if o.Faults < 0 || o.Faults > maxFaults || o.Lease < time.Second || o.NodeLease < time.Second || o.Outage < 0 {
		return nil, fmt.Errorf("expected 0 to %d faults, leases of at least 1s, and no negative outage", maxFaults)
	}
	r := &run{Options: o}
	r.Installation = ebb.Installation{Binary: o.Ebb, Dir: o.Dir}
	defer func() {
		if err != nil && ctx.Err() == nil {
			r.dumpStacks()
		}
		r.stop()
	}()
	if err := r.start(ctx, o); err != nil {
		return nil, err
	}
	if err := r.awaitWhole(ctx); err != nil {
		return nil, err
	}
	r.machines, err = fleet.Join(ctx, r.admin, fleet.Options{
		Nodes: nodes, Route: func(node int) []string { return r.racks[node%racks].urls },
	})
	if err != nil {
		return nil, err
	}
	load, err := r.underLoad(ctx, r.torment)
	if err == nil {
		err = r.awaitDrained(ctx)
	}
	simulated, refusal := r.machines.Leave()
	actual, unreadable := r.realRecord()
	if err := errors.Join(err, refusal, unreadable); err != nil {
		return nil, err
	}
	return r.judge(ctx, load, append(simulated, actual...))
}

func (r *run) say(format string, args ...any) {
	fmt.Fprintf(r.Progress, "%s  %s\n", time.Now().Format(time.TimeOnly+".000"), fmt.Sprintf(format, args...))
}

// underLoad has jobs arrive for as long as a function runs.
func (r *run) underLoad(ctx context.Context, during func(context.Context) error) (*generator.Report, error) {
	plan := generator.Plan{
		Seed: r.Seed, Rate: rate, Duration: fleet.Lifetime, InFlight: 2048, Patience: patience,
		Mix: generator.Mix{
			Classes: []ebbv1.Class{
				ebbv1.Class_CLASS_HP, ebbv1.Class_CLASS_BUDGETED, ebbv1.Class_CLASS_SPOT, ebbv1.Class_CLASS_UNALLOCATED,
			},
			Budgets: budgets, RunTime: runTime,
		},
	}
	var report *generator.Report
	group, ctx := errgroup.WithContext(ctx)
	arriving, stop := context.WithCancel(ctx)
	group.Go(func() error {
		report = generator.Run(arriving, plan, r.pulse.submitTo(ctx, r.admin))
		return nil
	})
	group.Go(func() (err error) {
		r.realJobs, err = r.keepRealNodeBusy(ctx, arriving.Done())
		return err
	})
	group.Go(func() error {
		defer stop()
		return during(ctx)
	})
	err := group.Wait()
	return report, err
}

// torment injects the plan's faults, each once the cluster has taken a job after the one before.
// It returns when all have healed.
func (r *run) torment(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for i, f := range r.plan() {
		err := r.inject(ctx, f)
		if err == nil {
			err = r.demandProgress(ctx)
		}
		if err != nil {
			cancel()
			return errors.Join(fmt.Errorf("fault %d, %s: %w", i+1, f.Kind, err), r.lingering.Wait())
		}
	}
	if err := r.lingering.Wait(); err != nil {
		return err
	}
	if err := r.awaitWhole(ctx); err != nil {
		return err
	}
	r.say("all is healed")
	return r.demandProgress(ctx)
}

func (r *run) demandProgress(ctx context.Context) error {
	_, err := r.pulse.await(ctx)
	for _, p := range r.processes() {
		err = errors.Join(err, p.Exited())
	}
	return err
}
