// Package fillup implements the packing experiment of Weng et al. (ATC 2023). Tasks arrive one by one and never end,
// and tasks that do not fit are dropped. The result is how full the cluster gets.
package fillup

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// maxArrivals bounds the tasks of one run.
const maxArrivals = 1_000_000

// Arrivals shuffles a list of tasks and adds random copies of them, and stops before the task that
// would take their GPUs past a demand.
func Arrivals(tasks []trace.Task, demand unit.GPUs, seed uint64) ([]trace.Task, error) {
	random, arrivals := rand.New(rand.NewPCG(seed, 0)), slices.Clone(tasks)
	random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	for i, left := 0, demand; i <= maxArrivals; i++ {
		if i == len(arrivals) {
			arrivals = append(arrivals, tasks[random.IntN(len(tasks))])
		}
		left -= arrivals[i].GPUs
		if left < 0 {
			return arrivals[:i], nil
		}
	}
	return nil, fmt.Errorf("it takes more than %d tasks to ask for %s GPUs", maxArrivals, demand)
}

// An Outcome is how one run ended.
type Outcome struct {
	Allocated       unit.GPUs
	Placed, Dropped int
	// Unfit counts the dropped tasks that no node could hold even if it were empty.
	Unfit int
}

// A Cluster is the production placement core, with its clock stopped.
type Cluster struct {
	core *core.Core
	// Watch is shown what placement decides. It may be nil.
	Watch func(event.Commit) error
}

var instant = time.Date(2023, 7, 10, 0, 0, 0, 0, time.UTC)

// New returns an empty cluster, or what placement refuses in its config or its nodes.
func New(c config.Config, nodes []work.Inventory) (*Cluster, error) {
	placement := core.New()
	if _, err := placement.Configure(instant, c, "", ""); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if _, err := placement.Heartbeat(instant, core.Report{Inventory: node}); err != nil {
			return nil, err
		}
	}
	return &Cluster{core: placement}, nil
}

// Fill offers each task in turn, and tells progress what share of them it has offered.
func (c *Cluster) Fill(ctx context.Context, arrivals []trace.Task, progress func(done float64)) (o Outcome, _ error) {
	for i, task := range arrivals {
		placed, err := c.offer(task)
		refused, _ := errors.AsType[*refusal.Error](err)
		switch {
		case placed:
			o.Placed, o.Allocated = o.Placed+1, o.Allocated+task.GPUs
		case refused != nil && refused.Kind == refusal.Unfit:
			o.Dropped, o.Unfit, err = o.Dropped+1, o.Unfit+1, nil
		default:
			o.Dropped++
		}
		if decided := c.core.Take(); c.Watch != nil && err == nil {
			err = c.Watch(event.Commit{Position: uint64(i + 1), Time: instant, Events: decided})
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return o, err
		}
		progress(float64(i+1) / float64(len(arrivals)))
	}
	return o, nil
}

var command = []string{"simulated"}

// offer submits a task as hp work, which no other task may evict, and cancels it if it must wait.
func (c *Cluster) offer(task trace.Task) (placed bool, _ error) {
	id, err := c.core.Submit(instant, work.Request{
		Class: work.HP, Constraints: work.Constraints{Models: task.Models}, WorkerGPUs: &task.GPUs, CPUs: &task.CPUs,
		Memory: &task.Memory, Command: command,
	})
	if err != nil {
		return false, err
	}
	c.core.Tick(instant)
	if c.core.State().Job(id).Attempt != nil {
		return true, nil
	}
	return false, c.core.Cancel(instant, id, "")
}
