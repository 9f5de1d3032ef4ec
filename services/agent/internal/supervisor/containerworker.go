package supervisor

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
)

// A containerWorker is a worker that has an image. Only relay calls the runtime, so a runtime that hangs holds up
// nothing that can be done through the worker's cgroup.
type containerWorker struct {
	container *container.Container
	abandon   func() // ends a pull that is under way
	signals   chan syscall.Signal
	// pause is whether the runtime should have the container paused. It is used if the container is not in the
	// worker's cgroup.
	pause atomic.Bool
}

func (w *containerWorker) signal(signal syscall.Signal) {
	w.abandon()
	select {
	case w.signals <- signal:
	default: // notice is the first, and SIGKILL is repeated
	}
}

func (w *containerWorker) kill() {
	w.container.Cgroup.Kill()
	w.signal(syscall.SIGKILL)
}

func (w *containerWorker) freeze() { w.pause.Store(w.container.Cgroup.Freeze() != nil) }

func (w *containerWorker) thaw() {
	if !w.pause.Swap(false) {
		_ = w.container.Cgroup.Thaw() // the same file has just taken the freeze
	}
}

// relay passes signals and pauses on to the runtime, until the context ends.
func (w *containerWorker) relay(ctx context.Context) {
	paused := false
	updatePause := func() {
		if wanted := w.pause.Load(); wanted != paused && w.container.SetPaused(ctx, wanted) == nil {
			paused = wanted
		}
	}
	for ticks := time.Tick(pollEvery); ; {
		select {
		case <-ticks:
			updatePause()
		case signal := <-w.signals:
			updatePause()
			_ = w.container.Signal(ctx, signal) // it fails for a container that has just ended
		case <-ctx.Done():
			return
		}
	}
}
