package agent

import (
	"errors"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// A worker is what a session knows of one worker, and what it wants of it.
type worker struct {
	dir     workerdir.Dir
	devices []int
	report  work.WorkerReport // the latest from its watcher
	freeze  work.Freeze       // the latest that was reported

	wanted, delivered workerdir.Control
	firstRelease      bool // whether its supervisor may be of that release
}

// loadWorker takes up a worker that has a directory. The next lease replaces a control file that cannot be read.
func loadWorker(id work.WorkerID, dir workerdir.Dir) *worker {
	order, _, _ := dir.Order().Load()
	control, _, _ := dir.Control().Load()
	return &worker{dir: dir, report: work.WorkerReport{WorkerID: id}, wanted: control, firstRelease: order.Version == 0}
}

func (w *worker) alive() bool { return w.report.Exit == work.Alive }

// follow takes over an order's stop, if it has one, and a lease.
func (w *worker) follow(order *ebbv1.WorkerOrder, l lease) {
	w.wanted.Renewed, w.wanted.LeaseEnd = l.start, l.end
	if !order.GetStop() {
		return
	}
	stop := workerdir.Stop{
		Notice: order.GetNotice().AsDuration(), Outcome: work.Outcome(order.GetStopOutcome()), Reason: order.GetStopReason(),
	}
	if within := order.GetKillWithin(); within != nil {
		stop.KillBy = bootclock.Now().Add(within.AsDuration())
	}
	w.stop(stop)
}

// dismiss has the worker killed at once. It gets no new lease, so a frozen worker never runs again.
func (w *worker) dismiss() {
	w.stop(workerdir.Stop{KillBy: bootclock.Now(), Outcome: work.NodeLost, Reason: "the cluster counts it as gone"})
}

// stop never puts off an earlier deadline.
func (w *worker) stop(stop workerdir.Stop) {
	if earlier := w.wanted.Stop.KillBy; earlier != 0 {
		stop.KillBy = stop.Limit(earlier)
	}
	w.wanted.Stopping, w.wanted.Stop = true, stop
}

// deliver tells the supervisor what is wanted now, unless it has been told.
func (w *worker) deliver() error {
	if !w.alive() || w.wanted == w.delivered {
		return nil
	}
	err := w.dir.Control().Store(w.wanted)
	if w.firstRelease && w.wanted.Stopping {
		err = errors.Join(err, w.dir.StopFirstRelease(w.wanted.Stop))
	}
	if err == nil {
		w.delivered = w.wanted
	}
	return err
}

// currentReport adds to the watcher's report what must be right in every report, even in the first of a session.
func (w *worker) currentReport() work.WorkerReport {
	report := w.report
	if w.alive() {
		if status, found, _ := w.dir.Status().Load(); found {
			report.StartedAt, report.Freeze = status.StartedAt, status.FreezeAt(bootclock.Now())
		}
	}
	if report.Frozen >= w.freeze.Frozen {
		w.freeze = report.Freeze
	}
	report.Freeze = w.freeze
	return report
}
