package pretend_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/pretend"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

var (
	dawn = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	id   = work.WorkerID{Attempt: work.AttemptID{Job: 1, Number: 1}}
)

func newNode(program pretend.Program) *pretend.Node {
	return pretend.NewNode(dawn, func(work.WorkerID) pretend.Program { return program })
}

// heartbeat answers a report with an order and a lease of five minutes.
func heartbeat(n *pretend.Node, at time.Duration, order core.Order) {
	now := dawn.Add(at)
	n.Advance(now, nil)
	grant := &core.Grant{ReportTime: n.Report(now).SentAt, Duration: 5 * time.Minute}
	n.Assign(now, core.Assignment{Grant: grant, Orders: []core.Order{order}})
	n.Advance(now, nil)
}

// expectExit lets a day pass, and returns the worker's last report.
func expectExit(t *testing.T, n *pretend.Node, exit work.Exit, at time.Duration) work.WorkerReport {
	t.Helper()
	later := dawn.Add(24 * time.Hour)
	n.Advance(later, nil)
	got := n.Report(later).Workers[0]
	if got.Exit != exit || got.ExitedAt.Sub(dawn) != at || !n.Due().IsZero() {
		t.Errorf("the worker reports %+v, want exit %d at %s", got, exit, at)
	}
	return got
}

func TestAWorkerIsFrozenThroughAnOutageAndARestartOfItsAgent(t *testing.T) {
	n := newNode(pretend.Program{Leased: true, RunTime: 7 * time.Minute})
	heartbeat(n, 0, core.Order{WorkerID: id})
	n.Advance(dawn.Add(30*time.Minute), nil)
	for range n.Running() {
		t.Error("the worker runs without a lease")
	}
	n.Reconnect(dawn.Add(30 * time.Minute))
	heartbeat(n, time.Hour, core.Order{WorkerID: id, Started: true})
	if got := expectExit(t, n, work.Exited, 62*time.Minute); got.Frozen != 55*time.Minute {
		t.Errorf("it was frozen for %s", got.Frozen)
	}
}

func TestAStoppedWorkerLeavesOrIsKilled(t *testing.T) {
	exits := map[time.Duration]time.Duration{time.Second: time.Second, pretend.Forever: time.Minute}
	for leaveTime, want := range exits {
		n := newNode(pretend.Program{RunTime: pretend.Forever, LeaveTime: leaveTime, StoppedExitCode: 143})
		heartbeat(n, 0, core.Order{WorkerID: id})
		heartbeat(n, time.Hour, core.Order{WorkerID: id, Stop: &core.StopOrder{Notice: time.Minute}})
		if got := expectExit(t, n, work.Exited, time.Hour+want); got.ExitCode != 143 {
			t.Errorf("its exit code is %d", got.ExitCode)
		}
	}
}

func TestAWorkerThatIsStoppedWhileStartingNeverStarts(t *testing.T) {
	n := newNode(pretend.Program{Startup: time.Minute})
	heartbeat(n, 0, core.Order{WorkerID: id})
	heartbeat(n, time.Second, core.Order{WorkerID: id, Stop: &core.StopOrder{Notice: time.Minute}})
	expectExit(t, n, work.NeverStarted, time.Second)
}

func TestAWorkerFromBeforeTheNodeGetsItsWholeNotice(t *testing.T) {
	n := newNode(pretend.Program{})
	n.Adopt(id, pretend.Program{RunTime: 2 * time.Hour, LeaveTime: pretend.Forever}, dawn.Add(-time.Hour))
	heartbeat(n, 0, core.Order{WorkerID: id, Started: true, Stop: &core.StopOrder{Notice: time.Minute}})
	expectExit(t, n, work.Exited, time.Minute)
}

func TestSettingTheClockDoesNotChangeHowLongAgoAWorkerEnded(t *testing.T) {
	for _, restart := range []bool{false, true} {
		n := newNode(pretend.Program{RunTime: time.Minute})
		heartbeat(n, 0, core.Order{WorkerID: id})
		n.Advance(dawn.Add(3*time.Minute), nil)
		n.ClockJumped(-time.Hour)
		now := dawn.Add(3*time.Minute - time.Hour)
		if restart {
			n.Reconnect(now)
		}
		r := n.Report(now)
		if w := r.Workers[0]; r.SentAt.Sub(w.StartedAt) != 3*time.Minute || r.SentAt.Sub(w.ExitedAt) != 2*time.Minute {
			t.Errorf("at %s, the worker is said to have run from %s to %s", r.SentAt, w.StartedAt, w.ExitedAt)
		}
	}
}

func TestNothingIsLaunchedUntilAWorkerThatTheLogHasForgottenIsGone(t *testing.T) {
	n := newNode(pretend.Program{RunTime: time.Hour, LeaveTime: pretend.Forever, KillTime: time.Minute})
	next := core.Order{WorkerID: work.WorkerID{Attempt: work.AttemptID{Job: 99, Number: 1}}}
	heartbeat(n, 0, core.Order{WorkerID: id})
	heartbeat(n, time.Second, next)
	if n.Has(next.WorkerID) {
		t.Error("a worker was launched while the old one still had its GPUs")
	}
	heartbeat(n, 2*time.Minute, next)
	if !n.Has(next.WorkerID) {
		t.Error("the worker was not launched once the old one had gone")
	}
}
