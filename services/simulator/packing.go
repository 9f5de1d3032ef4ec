package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/fillup"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Packer is a policy that has its own way of placing, or FirstFit.
type Packer string

// FirstFit is ebb with the part packing switched off.
const FirstFit Packer = "first-fit"

// ParsePacker reads a packer's name.
func ParsePacker(text string) (Packer, error) {
	if Packer(text) != FirstFit &&
		!slices.Contains([]config.Policy{config.Ebb, config.FGD, config.GFS}, config.Policy(text)) {
		return "", errors.New("expected one of ebb, fgd, gfs, first-fit")
	}
	return Packer(text), nil
}

func (p Packer) config() config.Config {
	c := config.Default()
	if p == FirstFit {
		c.Without = config.Parts{config.Packing}
	} else {
		c.Policy = config.Policy(p)
	}
	return c
}

// PackingOptions are the flags of ebb study packing.
type PackingOptions struct {
	NodesPath, TasksPath string
	Packers              []Packer
	Seeds                int
	// Load is the GPUs that the tasks ask for, over those of the nodes.
	Load float64

	// Progress is where a long study says how far it has got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// A PackingResult is how full one packer got the cluster. Allocations are shares of all its GPUs.
type PackingResult struct {
	Policy    Packer       `json:"policy"`
	Allocated float64      `json:"allocated"` // the mean of the runs
	Runs      []PackingRun `json:"runs"`
}

// A PackingRun is one packer on one order of arrival.
type PackingRun struct {
	Seed      uint64  `json:"seed"`
	Allocated float64 `json:"allocated"`
	Placed    int     `json:"tasks_placed"`
	Dropped   int     `json:"tasks_dropped"`
	Unfit     int     `json:"tasks_unfit"` // of those dropped: no empty node could hold them
}

// StudyPacking fills a cluster with each packer, on the same orders of arrival. Bad input is a refusal.
func StudyPacking(ctx context.Context, o PackingOptions) ([]PackingResult, error) {
	study, err := o.read()
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	meter := make(progress.Meter, len(o.Packers)*o.Seeds)
	if o.Progress != nil {
		defer meter.Show("Packing", o.Progress, o.ProgressIsTerminal)()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	results := make([]PackingResult, len(o.Packers))
	for p, packer := range o.Packers {
		results[p] = PackingResult{Policy: packer, Runs: make([]PackingRun, o.Seeds)}
		for i := range o.Seeds {
			group.Go(func() (err error) {
				results[p].Runs[i], err = study.run(ctx, packer, uint64(i+1), func(done float64) {
					meter.Set(p*o.Seeds+i, done)
				})
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for p := range results {
		for _, run := range results[p].Runs {
			results[p].Allocated += run.Allocated
		}
		results[p].Allocated /= float64(o.Seeds)
	}
	return results, nil
}

type packingStudy struct {
	nodes            []work.Inventory
	tasks            []trace.Task
	capacity, demand unit.GPUs
}

func (o PackingOptions) read() (s packingStudy, err error) {
	if s.nodes, err = trace.ReadNodes(o.NodesPath); err != nil {
		return s, err
	}
	if s.tasks, err = trace.ReadOpenbTasks(o.TasksPath); err != nil {
		return s, err
	}
	for _, node := range s.nodes {
		s.capacity += node.Capacity().GPUs
	}
	s.demand = s.capacity.Scale(o.Load)
	switch {
	case s.capacity == 0:
		return s, fmt.Errorf("%s has no node with a GPU, expected some", o.NodesPath)
	case !slices.ContainsFunc(s.tasks, func(t trace.Task) bool { return t.GPUs > 0 }):
		return s, fmt.Errorf("%s has no task that asks for a GPU, expected some", o.TasksPath)
	}
	return s, nil
}

func (s packingStudy) run(
	ctx context.Context, packer Packer, seed uint64, progress func(done float64),
) (PackingRun, error) {
	if err := ctx.Err(); err != nil {
		return PackingRun{}, err
	}
	arrivals, err := fillup.Arrivals(s.tasks, s.demand, seed)
	if err != nil {
		return PackingRun{}, refusal.Invalid.Errorf("%v; lower --load, or give fewer nodes or larger tasks", err)
	}
	cluster, err := fillup.New(packer.config(), s.nodes)
	if err != nil {
		return PackingRun{}, fmt.Errorf("set up the cluster: %w", err)
	}
	o, err := cluster.Fill(ctx, arrivals, progress)
	return PackingRun{
		Seed: seed, Allocated: o.Allocated.Float() / s.capacity.Float(), Placed: o.Placed, Dropped: o.Dropped,
		Unfit: o.Unfit,
	}, err
}
