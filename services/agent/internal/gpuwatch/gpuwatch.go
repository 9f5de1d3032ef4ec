// Package gpuwatch keeps reading a node's GPUs, and says how each is and what each worker makes of them.
//
// A call to a sick GPU may never return, and nor may a look at a process that is stuck on one. So
// each GPU has a goroutine of its own for both, and everyone else is told what it last found.
package gpuwatch

import (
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
	patience = 3 * time.Second
	// silentAfter is how long a GPU may leave a reading unanswered, and still be given work.
	silentAfter = 30 * time.Second
	// lingering is how long the driver may go on listing the processes of a worker that has gone.
	lingering = 10 * time.Second
	// clearFor is how long a GPU must be left alone before it is taken back. It spans the gap
	// between another scheduler's jobs, and bounds the events that one GPU can cause.
	clearFor = time.Minute
	// busyFrom is the least utilization that counts as use.
	busyFrom hardware.Percent = 5
)

// A Worker is one whose processes may be alive.
type Worker struct {
	ID      work.WorkerID
	Devices []int // none until the agent has been told
	// Owns reports whether a process is one of the worker's.
	Owns func(pid int) bool
}

// A Watch is safe for concurrent use.
type Watch struct {
	gpus    []*gpu
	changed chan struct{} // nil without GPUs

	mu      sync.Mutex // also guards the GPUs' findings
	workers []Worker
}

// Start watches until the context ends. It returns once the GPUs have been read, or have had their chance.
func Start(ctx context.Context, probes []hardware.Probe, workers []Worker) *Watch {
	w := &Watch{workers: workers}
	for index, probe := range probes {
		w.gpus = append(w.gpus, &gpu{index: index, probe: probe, asks: make(chan chan struct{})})
	}
	if len(probes) > 0 {
		w.changed = make(chan struct{}, 1)
	}
	for _, g := range w.gpus {
		if g.probe != nil {
			go w.watch(ctx, g)
		}
	}
	w.Refresh(ctx)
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
	g.note(s)
	if g.condition(time.Now()).Usable() != before.Usable() || (s.Fault == "") != (before.Fault == "") {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

// Refresh has every GPU read now, and waits a little for that.
func (w *Watch) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var readings sync.WaitGroup
	for _, g := range w.gpus {
		if g.probe == nil {
			continue
		}
		readings.Go(func() {
			done := make(chan struct{})
			select {
			case g.asks <- done:
			case <-ctx.Done():
			}
			select {
			case <-done:
			case <-ctx.Done():
			}
		})
	}
	readings.Wait()
}

// Changed delivers when a reading has changed a GPU's condition.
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

// AnyFault reports whether a GPU has a fault.
func (w *Watch) AnyFault() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.gpus, func(g *gpu) bool { return g.last.Fault != "" })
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
