package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
)

// ticking writes to the file ticks whenever it runs, also from a process that has left its group.
const ticking = `trap 'echo noticed >> notices' TERM
	tick='while [ -e "$PWD" ]; do echo >> ticks; sleep 0.01; done'
	setsid sh -c "trap '' TERM; $tick" & eval "$tick"`

// withAndWithoutCgroups tests both ways of freezing, if the machine lets the agent make cgroups.
func withAndWithoutCgroups(t *testing.T, test func(*testing.T, *node)) {
	t.Parallel()
	for _, limits := range []agent.Limits{agent.SoftLimits, agent.NoLimits} {
		t.Run(string(limits), func(t *testing.T) {
			n := newNode(t)
			n.options.Confinement.Limits = limits
			test(t, n.start())
		})
	}
}

// outage lets the lease run out, keeps a ticking worker frozen for a while, and returns its ticks.
func (n *node) outage(order *ebbv1.WorkerOrder, length time.Duration) string {
	n.t.Helper()
	eventually(n.t, "the worker is frozen", func() bool { return n.status(order).IsFrozen() })
	time.Sleep(length / 2) // a process that is on a CPU takes a moment to stop
	ticks := n.read("ticks")
	time.Sleep(length / 2)
	if n.read("ticks") != ticks {
		n.t.Error("the worker runs without a lease")
	}
	return ticks
}

func TestAWorkerIsFrozenWithoutALeaseAndThawedWithOne(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, n *node) {
		order, unleased := n.order(1, ticking), n.order(2, "await finish")
		unleased.Requeue = false
		n.until("it runs", n.wrote("ticks"), order, unleased)
		n.stop()
		ticks := n.outage(order, time.Second)
		check(os.WriteFile(n.path("finish"), nil, 0o600))
		eventually(t, "the worker that needs no lease has run on", func() bool {
			return !n.status(unleased).ExitedAt.IsZero()
		})

		first := n.start().worker(order)
		sinceThaw := n.report.GetSendTime().AsTime().Sub(first.GetThawTime().AsTime())
		if first.GetFrozen().AsDuration() < time.Second || sinceThaw.Abs() > time.Second ||
			first.GetStartTime() == nil {
			t.Errorf("the first report of a session says %v", first)
		}
		n.until("it runs again", func() bool { return n.read("ticks") != ticks }, order)
		if n.read("notices") != "" {
			t.Error("the worker was given notice")
		}
		order.Stop = true
		n.run(order)
		last := n.worker(order)
		if last.GetExit() != ebbv1.Exit_EXIT_EXITED || last.GetFrozen().AsDuration() < first.GetFrozen().AsDuration() {
			t.Errorf("it ended as %v", last)
		}
	})
}

func TestAFrozenWorkerThatIsNoLongerWantedNeverRunsAgain(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, n *node) {
		order := n.order(1, ticking)
		n.until("it runs", n.wrote("ticks"), order)
		ticks := n.outage(order, 400*time.Millisecond)
		n.stop()
		// The answer to a new report brings a lease that is still good.
		n.start().until("it is gone", func() bool { return n.worker(order) == nil })
		if n.read("ticks") != ticks || n.read("notices") != "" {
			t.Errorf("it made %d more ticks and wrote %q", len(n.read("ticks"))-len(ticks), n.read("notices"))
		}
	})
}

func TestANoticeDoesNotRunOutWhileItsWorkerIsFrozen(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, n *node) {
		const notice = 3 * time.Second
		order := n.order(1, ticking)
		n.until("it runs", n.wrote("ticks"), order)
		n.outage(order, 200*time.Millisecond)
		order.Stop, order.Notice = true, durationpb.New(notice)
		n.until("it is thawed to get its notice", n.wrote("notices"), order)
		ticks := n.outage(order, notice)
		n.run(order)
		w := n.worker(order)
		ran := w.GetExitTime().AsTime().Sub(w.GetStartTime().AsTime()) - w.GetFrozen().AsDuration()
		if ran < notice || n.read("ticks") == ticks {
			t.Errorf("it ran for %s in all, and ended as %v", ran, w)
		}
	})
}

func TestADeadlineShortensANoticeThatHasBeenGiven(t *testing.T) {
	n := newNode(t).start()
	order := n.order(1, `trap : TERM; echo > ready
		while [ -e "$PWD" ]; do cp "$EBB_NOTICE_FILE" new && mv new notice; sleep 0.02; done`)
	deadlineIn := func() time.Duration {
		var notice struct{ Deadline time.Time }
		_ = json.Unmarshal([]byte(n.read("notice")), &notice) // there may be none yet
		return time.Until(notice.Deadline)
	}
	n.until("it runs", n.wrote("ready"), order)
	order.Stop, order.Notice = true, durationpb.New(time.Hour)
	n.until("it has an hour's notice", func() bool { return deadlineIn() > 50*time.Minute }, order)
	order.KillWithin = durationpb.New(2 * time.Second) // repeating this must not put the kill off
	n.run(order)
	if w := n.worker(order); w.GetExitCode() != 137 || deadlineIn().Abs() > time.Minute {
		t.Errorf("it ended as %v, and its last notice was %s", w, n.read("notice"))
	}
}

func TestEachLeaseReplacesTheOneBefore(t *testing.T) {
	n := newNode(t).start()
	order := n.order(1, ticking)
	orders := []*ebbv1.WorkerOrder{order}
	n.until("it runs", n.wrote("ticks"), order)
	maintenance := n.lease(24 * time.Hour)
	maintenance.Serial = 7
	n.send(&ebbv1.Assignment{Lease: n.lease(shortLease), Workers: orders})
	n.gateway.assignments <- &ebbv1.Assignment{Lease: maintenance, Receipt: []byte("receipt"), Workers: orders}
	eventually(t, "the agent has the lease", func() bool {
		return strings.Contains(n.read("data/agent/lease.json"), `"Serial":7`)
	})
	n.stop()
	time.Sleep(2 * shortLease)
	n.start()
	if n.status(order).IsFrozen() || n.report.GetLeaseSerial() != 7 || string(n.report.GetReceipt()) != "receipt" {
		t.Errorf("with a lease of a day, a restarted agent reports %v", n.report)
	}

	short := n.lease(shortLease)
	short.Serial = 8
	n.send(&ebbv1.Assignment{Lease: short, Workers: orders})
	if n.report.GetLeaseSerial() != 8 || string(n.report.GetReceipt()) != "receipt" {
		t.Errorf("after a short lease with no receipt, it reports %v", n.report)
	}
	// A time on the wall clock that names no report of the node is worth nothing.
	unknown := &ebbv1.Lease{ReportTime: timestamppb.New(time.Now().Add(time.Hour)), Duration: durationpb.New(time.Hour)}
	n.gateway.assignments <- &ebbv1.Assignment{Lease: unknown, Workers: orders}
	n.outage(order, 200*time.Millisecond)
}

func TestAWorkerOfTheFirstReleaseIsAdopted(t *testing.T) {
	n := newNode(t)
	order := n.order(1, "")
	order.Started = true
	const dir = "data/agent/workers/1.1.0/"
	check(os.MkdirAll(n.path(dir), 0o700))
	check(os.WriteFile(n.path(dir+"order.json"), []byte(`{"Command":["sh"],"Leased":true}`), 0o600))
	check(os.WriteFile(n.path(dir+"status.json"), []byte(`{"StartedAt":"2026-01-01T00:00:00Z","Exit":0}`), 0o600))
	supervisor := must(os.Create(n.path(dir + "lock")))
	defer supervisor.Close()
	check(unix.Flock(int(supervisor.Fd()), unix.LOCK_EX))

	n.start()
	var lease struct{ Until time.Time }
	var stop struct{ KillAt time.Time }
	n.until("its lease is renewed", func() bool {
		return json.Unmarshal([]byte(n.read("data/agent/lease.json")), &lease) == nil && lease.Until.After(time.Now())
	}, order)
	order.Stop, order.Notice = true, durationpb.New(time.Hour)
	n.until("it is told to stop", func() bool { return json.Unmarshal([]byte(n.read(dir+"stop.json")), &stop) == nil },
		order)
	if time.Until(stop.KillAt).Round(time.Minute) != time.Hour || n.ended(order)() {
		t.Errorf("it is to be killed at %v, and is reported as %v", stop.KillAt, n.worker(order))
	}
	check(os.WriteFile(n.path(dir+"status.json"), []byte(`{"StartedAt":"2026-01-01T00:00:00Z","Exit":1,"ExitCode":5}`),
		0o600))
	n.run(order)
	if w := n.worker(order); w.GetExitCode() != 5 {
		t.Errorf("it ended as %v", w)
	}
}

func TestNoProcessOutlivesItsSupervisorWhileTheAgentIsAway(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, n *node) {
		order := n.order(1, `env -i sleep 60 & first=$!; setsid sleep 60 & echo $PPID $first $! > pids; await never`)
		order.Requeue = false
		n.until("it runs", n.wrote("pids"), order)
		n.stop()
		pids := strings.Fields(n.read("pids"))
		check(unix.Kill(must(strconv.Atoi(pids[0])), unix.SIGKILL))
		killed := time.Now()
		for _, pid := range pids[1:] {
			eventually(t, "the child is gone", func() bool {
				command, _ := os.ReadFile(fmt.Sprintf("/proc/%s/cmdline", pid))
				return len(command) == 0
			})
		}
		if time.Since(killed) > 30*time.Second {
			t.Error("the children ended by themselves")
		}
		n.start().run(order)
		if w := n.worker(order); w.GetExit() != ebbv1.Exit_EXIT_LOST {
			t.Errorf("it ended as %v", w)
		}
	})
}
