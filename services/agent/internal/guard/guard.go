// Package guard kills the remaining processes of a worker whose supervisor has died.
//
// The agent does this too, but the agent may be stopped or dead, and the job may then start on another node. So each
// node has one guard process, which outlives the agent for as long as the node has workers.
package guard

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const pollEvery = 100 * time.Millisecond

// Sweep kills all that a worker without a supervisor has left, and reports whether nothing is left any more.
// It fails if the worker's container cannot be removed.
func Sweep(ctx context.Context, dir workerdir.Dir) (gone bool, err error) {
	order, _, _ := dir.Order().Load() // without one, the marker is all there is to go by
	cgroupGone := order.Cgroup.Destroy()
	orphans := process.Marked(dir.Marker())
	for _, pid := range orphans {
		_ = syscall.Kill(pid, syscall.SIGKILL) // the next sweep shows whether it worked
	}
	if !cgroupGone || len(orphans) > 0 {
		return false, nil
	}
	if order.Container != nil {
		err = order.Container.Remove(ctx)
	}
	return err == nil, err
}

type guard struct {
	root workerdir.Root

	mu       sync.Mutex
	sweeping map[workerdir.Dir]bool // false once the sweep is over
}

// Run guards the workers in an agent's directory. The agent keeps its end of the line open. Run returns once the
// agent has gone, and either no worker is left or the guard of a newer agent has taken over.
func Run(root workerdir.Root, line io.Reader) error {
	duty, err := os.Open(string(root))
	if err != nil {
		return err
	}
	defer duty.Close()
	// A guard holds a shared lock while its agent lives. That is how an older guard knows that it may go.
	if err := syscall.Flock(int(duty.Fd()), syscall.LOCK_SH); err != nil {
		return err
	}
	agentGone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, line) // an error also means that the agent has gone
		close(agentGone)
	}()

	g := &guard{root: root, sweeping: map[workerdir.Dir]bool{}}
	for {
		select {
		case <-agentGone:
			if !g.patrol() || relieved(duty) {
				return nil
			}
		default:
			g.patrol()
		}
		time.Sleep(pollEvery)
	}
}

func relieved(duty *os.File) bool {
	defer syscall.Flock(int(duty.Fd()), syscall.LOCK_UN) //nolint:errcheck // unlocking an open file cannot fail
	return syscall.Flock(int(duty.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

// patrol starts to sweep each worker that has lost its supervisor, and reports whether any worker may be alive.
func (g *guard) patrol() (busy bool) {
	dirs, err := g.root.List()
	if err != nil {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	listed := map[workerdir.Dir]bool{}
	for _, dir := range dirs {
		if sweeping, known := g.sweeping[dir]; known {
			listed[dir], busy = sweeping, busy || sweeping
		} else if dir.Supervised() {
			busy = true
		} else if abandoned(dir) {
			listed[dir], busy = true, true
			go g.sweep(dir)
		}
	}
	g.sweeping = listed
	return busy
}

// abandoned looks at the lock after the status, because a worker that is being launched gets its lock first.
func abandoned(dir workerdir.Dir) bool {
	unfinished := func() bool {
		status, found, err := dir.Status().Load()
		return err != nil || (found && status.Exit == work.Alive)
	}
	return unfinished() && !dir.Supervised() && unfinished()
}

func (g *guard) sweep(dir workerdir.Dir) {
	for {
		gone, err := Sweep(context.Background(), dir)
		if gone {
			break
		} else if err != nil {
			time.Sleep(5 * time.Second) // the agent reports the error
		}
		time.Sleep(pollEvery / 10)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sweeping[dir] = false
}
