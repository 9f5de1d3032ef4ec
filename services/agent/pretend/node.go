// Package pretend simulates a node. It runs the agent's core without real processes, on a clock that the caller
// supplies. The demo, the simulator and the scheduling tests use it.
package pretend

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Node is an agent together with its workers and their supervisors. The times given to it must not go back.
type Node struct {
	reconciler core.Reconciler
	programOf  func(work.WorkerID) Program
	bootedAt   time.Time
	boots      int
	workers    []*worker // in the order of their launch
}

// NewNode returns a node without workers. It calls programOf for each worker that it launches.
func NewNode(now time.Time, programOf func(work.WorkerID) Program) *Node {
	return &Node{programOf: programOf, bootedAt: now.Add(-time.Second)} // since the zero Instant means never
}

func (n *Node) clock(now time.Time) core.Now {
	return core.Now{Boot: core.Instant(now.Sub(n.bootedAt)), Wall: now, BootID: strconv.Itoa(n.boots)}
}

// ClockJumped tells the node that the caller's clock has been set, although no time has passed.
func (n *Node) ClockJumped(by time.Duration) { n.bootedAt = n.bootedAt.Add(by) }

// Adopt gives the node a worker that has been running since an earlier time.
func (n *Node) Adopt(id work.WorkerID, program Program, startedAt time.Time) {
	w := newWorker(id, program, core.Control{}, n.clock(startedAt).Boot)
	w.start(n.clock(startedAt))
	w.due = w.exitAt
	n.workers = append(n.workers, w)
	n.reconciler.Adopt(id, core.Control{})
	n.reconciler.Observe(n.clock(startedAt), w.report())
}

// Has reports whether the node has a worker, alive or not.
func (n *Node) Has(id work.WorkerID) bool { return n.reconciler.Has(id) }

// Reconnect loses what the agent has in memory, as a new connection or a restart does. The workers carry on.
func (n *Node) Reconnect(now time.Time) {
	n.reconciler = core.Reconciler{}
	for _, w := range n.workers {
		n.reconciler.Adopt(w.id, w.Control)
		w.Status.FollowClock(n.clock(now))
		n.reconciler.Observe(n.clock(now), w.report())
	}
}

// Reboot ends every worker, as a loss of power does. The agent finds them gone when it reconnects.
func (n *Node) Reboot(now time.Time) {
	for _, w := range n.workers {
		if w.alive() {
			w.Status.FollowClock(n.clock(now))
			w.exit(n.clock(now), 0)
			w.Status.Exit, w.Status.Detail = work.Lost, "the node restarted"
		}
	}
	n.boots++
}

// Assign follows an assignment, and returns the plan that it has carried out. Call Advance before, so that
// the workers are up to date, and after, so that they act on the plan.
func (n *Node) Assign(now time.Time, a core.Assignment) core.Plan {
	clock := n.clock(now)
	plan := n.reconciler.Reconcile(clock, a)
	for _, l := range plan.Launch {
		n.workers = append(n.workers, newWorker(l.WorkerID, n.programOf(l.WorkerID), l.Control, clock.Boot))
	}
	for _, e := range plan.Record {
		n.workers = append(n.workers, &worker{id: e.WorkerID, Supervisor: core.Supervisor{Status: e.Status}})
	}
	for _, d := range plan.Deliver {
		w := n.workers[n.index(d.WorkerID)]
		w.Control, w.due = d.Control, min(w.due, clock.Boot)
	}
	for _, id := range plan.Forget {
		i := n.index(id)
		n.workers = slices.Delete(n.workers, i, i+1)
	}
	return plan
}

func (n *Node) index(id work.WorkerID) int {
	return slices.IndexFunc(n.workers, func(w *worker) bool { return w.id == id })
}

// Advance lets the workers run until a time. It appends to news a report for each start, thaw and exit.
func (n *Node) Advance(now time.Time, news []work.WorkerReport) []work.WorkerReport {
	clock := n.clock(now)
	for _, w := range n.workers {
		for w.alive() && w.due <= clock.Boot {
			if w.step(core.Now{Boot: w.due, Wall: clock.WallTime(w.due), BootID: clock.BootID}) {
				news = append(news, w.report())
				n.reconciler.Observe(clock, w.report())
			}
		}
		if w.alive() && w.updateProgress(now, false) {
			n.reconciler.Observe(clock, w.report())
		}
	}
	return news
}

// Due returns when Advance next has something to do, or the zero time.
func (n *Node) Due() time.Time {
	due := never
	for _, w := range n.workers {
		if w.alive() {
			due = min(due, w.due)
		}
	}
	if due == never {
		return time.Time{}
	}
	return n.bootedAt.Add(time.Duration(due))
}

// Running lists the workers whose processes are really running: started, not frozen and not yet gone.
func (n *Node) Running() iter.Seq2[work.WorkerID, core.Status] {
	return func(yield func(work.WorkerID, core.Status) bool) {
		for _, w := range n.workers {
			if w.running() && !yield(w.id, w.Status) {
				return
			}
		}
	}
}

// A Process is a worker as the operating system would see it.
type Process struct {
	core.Status
	Killed bool
}

// Workers lists every worker that the node has, whether it is starting, running, frozen or gone.
func (n *Node) Workers() iter.Seq2[work.WorkerID, Process] {
	return func(yield func(work.WorkerID, Process) bool) {
		for _, w := range n.workers {
			if !yield(w.id, Process{w.Status, w.goneAt != 0}) {
				return
			}
		}
	}
}

// WantReport makes a report due, as a heartbeat.
func (n *Node) WantReport() { n.reconciler.WantReport() }

// ReportDue reports whether the node has news, and is not waiting for the answer to its last report.
func (n *Node) ReportDue() bool { return n.reconciler.ReportDue() }

// Report returns the report to send now, as of the last call of Advance.
func (n *Node) Report(now time.Time) core.Report {
	clock := n.clock(now)
	for _, w := range n.workers {
		if w.alive() {
			n.reconciler.Refresh(clock, w.id, w.Status)
		}
	}
	return n.reconciler.Report(clock)
}

// LeaseSerial returns the serial to send with a report.
func (n *Node) LeaseSerial() uint64 { return n.reconciler.LeaseSerial() }
