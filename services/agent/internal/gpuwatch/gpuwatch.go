// Package gpuwatch polls a node's GPUs. It reports the health of each GPU, and how much each worker uses its GPUs.
//
// A query to a faulty GPU may never return, and inspecting a process that is stuck on such a GPU may hang too. So each
// GPU has its own goroutine for both operations, and callers get that goroutine's latest results.
package gpuwatch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	readEvery = 2 * time.Second
	// patience is how long Refresh waits.
	patience = 5 * time.Second
	// silentAfter is how long a GPU may leave a reading unanswered, and still be given work.
	silentAfter = 30 * time.Second
	// lingering is how long the driver may go on listing the processes of a worker that has gone.
	lingering = 10 * time.Second
	// clearFor is how long a GPU must be left alone before it is taken back. It spans the gap
	// between another scheduler's jobs, and bounds the events that one GPU can cause.
	clearFor = time.Minute
	// steadyFor is how long a GPU's queries must succeed again before it is given work.
	steadyFor = 10 * time.Second
	// lostAfter is how long a GPU may answer as one that has fallen off the bus does, before that is a fault.
	lostAfter = 30 * time.Second
	// containedFor is how long a program may take to exit after a contained memory error.
	containedFor = time.Minute
	// busyFrom is the least utilization that counts as use.
	busyFrom hardware.Percent = 5
)

// A Worker is one whose processes may be alive.
type Worker struct {
	ID      work.WorkerID
	Devices []int // none if the agent does not know them yet
	// Owns reports whether a process is one of the worker's.
	Owns func(pid int) bool
}

// A Watch is safe for concurrent use.
type Watch struct {
	gpus    []*gpu
	changed chan struct{}      // nil without GPUs
	checks  chan chan struct{} // nil without a driver

	mu      sync.Mutex // also guards the GPUs' findings
	workers []Worker
	driver  Driver
}

// Start watches until the context ends. It returns once the GPUs have been read, or have had their chance.
func Start(ctx context.Context, driver Driver, probes []hardware.Probe, workers []Worker) *Watch {
	w := &Watch{workers: workers, driver: driver}
	for index, probe := range probes {
		w.gpus = append(w.gpus, &gpu{index: index, probe: probe, asks: make(chan chan struct{})})
	}
	if len(probes) > 0 {
		w.changed = make(chan struct{}, 1)
	}
	for _, g := range w.gpus {
		go w.watch(ctx, g)
	}
	if driver.Check != nil {
		w.checks = make(chan chan struct{})
		go w.watchDriver(ctx)
	}
	ask(ctx, w.gpuAsks())
	return w
}

func (w *Watch) watch(ctx context.Context, g *gpu) {
	for ticks := time.Tick(readEvery); ; {
		select {
		case <-ticks:
			w.read(g)
		case done := <-g.asks:
			w.read(g)
			close(done)
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watch) read(g *gpu) {
	w.mu.Lock()
	workers := w.workers
	w.mu.Unlock()
	s := g.look(workers)

	w.mu.Lock()
	defer w.mu.Unlock()
	before := g.condition(s.at)
	g.note(s, w.driver.Trouble == nil)
	if g.condition(time.Now()).Usable() != before.Usable() || (g.last.Fault == "") != (before.Fault == "") {
		w.announce()
	}
}

// announce has Changed deliver.
func (w *Watch) announce() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// Refresh has every GPU read and the driver checked now, and waits a little for that.
func (w *Watch) Refresh(ctx context.Context) {
	asks := w.gpuAsks()
	if w.checks != nil {
		asks = append(asks, w.checks)
	}
	ask(ctx, asks)
}

func (w *Watch) gpuAsks() []chan chan struct{} {
	return codec.Each(w.gpus, func(g *gpu) chan chan struct{} { return g.asks })
}

func ask(ctx context.Context, all []chan chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answers sync.WaitGroup
	for _, asks := range all {
		answers.Go(func() {
			done := make(chan struct{})
			select {
			case asks <- done:
			case <-ctx.Done():
			}
			select {
			case <-done:
			case <-ctx.Done():
			}
		})
	}
	answers.Wait()
}

// Changed delivers when a reading has changed a GPU's condition, or a check the driver's.
func (w *Watch) Changed() <-chan struct{} { return w.changed }

// Follow replaces the node's workers.
func (w *Watch) Follow(workers []Worker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range w.gpus {
		if slices.ContainsFunc(w.workers, g.heldBy) || slices.ContainsFunc(workers, g.heldBy) {
			g.heldAt, g.intruder = time.Now(), ""
		}
	}
	w.workers = workers
}

// Reports returns how each GPU is.
func (w *Watch) Reports() []*ebbv1.GpuReport {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	return codec.Each(w.gpus, func(g *gpu) *ebbv1.GpuReport {
		condition := g.condition(now)
		report := &ebbv1.GpuReport{Fault: condition.Fault, WithheldBy: condition.WithheldBy}
		if g.readable(now) {
			report.Load = g.load(share{utilization: g.last.Utilization, used: g.last.Used})
		}
		return report
	})
}

// AnyUnfit reports whether a GPU is in a state in which CUDA may not count it.
func (w *Watch) AnyUnfit() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.gpus, func(g *gpu) bool {
		return cmp.Or(g.last.Fault, g.failure, g.last.WithheldBy) != ""
	})
}

// Use returns what a worker makes of its devices, or nil unless that is known of each.
func (w *Watch) Use(id work.WorkerID, devices []int) *ebbv1.GpuUse {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	var loads []*ebbv1.GpuLoad
	var quiet []time.Duration
	for _, device := range devices {
		if device >= len(w.gpus) {
			return nil
		}
		g := w.gpus[device]
		own, known := g.last.shares[id]
		if !known || !g.readable(now) {
			return nil
		}
		loads, quiet = append(loads, g.load(own)), append(quiet, g.last.at.Sub(own.busyAt))
	}
	if loads == nil {
		return nil
	}
	return &ebbv1.GpuUse{Load: codec.SumLoads(loads), QuietDuration: durationpb.New(slices.Min(quiet))}
}
