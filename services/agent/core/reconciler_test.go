package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const leaseTime = 5 * time.Minute

// at returns the time that is d into a test.
func at(d time.Duration) core.Now {
	return core.Now{Boot: core.Instant(time.Hour + d), Wall: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC).Add(d)}
}

func into(i core.Instant) time.Duration { return i.Sub(at(0).Boot) }

func job(n int) work.WorkerID {
	return work.WorkerID{Attempt: work.AttemptID{Job: work.JobID(n), Number: 1}}
}

func run(n int) core.Order { return core.Order{WorkerID: job(n)} }

func stop(n int, killWithin time.Duration) core.Order {
	return core.Order{WorkerID: job(n), Stop: &core.StopOrder{Notice: time.Hour, KillWithin: &killWithin}}
}

// A node is a reconciler whose plans are compared with sentences.
type node struct {
	core.Reconciler
	t   *testing.T
	now time.Duration
}

// heartbeat sends a report, and returns an answer to it.
func (n *node) heartbeat(orders ...core.Order) core.Assignment {
	grant := &core.Grant{ReportTime: n.Report(at(n.now)).SentAt, Duration: leaseTime, Serial: 7}
	return core.Assignment{Grant: grant, Orders: orders}
}

func (n *node) expect(a core.Assignment, want ...string) core.Plan {
	n.t.Helper()
	plan := n.Reconcile(at(n.now), a)
	var got []string
	say := func(id work.WorkerID, what string) { got = append(got, fmt.Sprint(id.Attempt.Job, ": ", what)) }
	for _, l := range plan.Launch {
		say(a.Orders[l.Order].WorkerID, "launch, "+describe(l.Control))
	}
	for _, e := range plan.Record {
		say(e.WorkerID, e.Status.Detail)
	}
	for _, d := range plan.Deliver {
		say(d.WorkerID, describe(d.Control))
	}
	for _, id := range plan.Forget {
		say(id, "forget")
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("at %s the plan is %q, want %q", n.now, got, want)
	}
	return plan
}

func describe(c core.Control) string {
	text := fmt.Sprint("lease until ", into(c.LeaseEnd))
	if c.Stopping {
		text += fmt.Sprint(", kill by ", into(c.Stop.KillBy))
	}
	return text
}

func orders(list ...core.Order) core.Assignment { return core.Assignment{Orders: list} }

func TestAWorkerIsLaunchedRenewedStoppedAndForgotten(t *testing.T) {
	n := &node{t: t}
	n.expect(n.heartbeat(run(1)), "1: launch, lease until 5m0s")
	n.expect(orders(run(1)))
	n.now = time.Minute
	n.expect(n.heartbeat(run(1)), "1: lease until 6m0s")
	n.expect(orders(stop(1, time.Minute)), "1: lease until 6m0s, kill by 2m0s")
	n.now += 10 * time.Second
	n.expect(orders(stop(1, time.Minute))) // a repeated stop does not put the kill off
	n.expect(orders(stop(1, 0)), "1: lease until 6m0s, kill by 1m10s")
	n.Observe(core.Now{}, work.WorkerReport{WorkerID: job(1), Exit: work.Exited})
	n.expect(n.heartbeat(stop(1, 0))) // the exit is kept until the log has it
	n.expect(orders(), "1: forget")
	if left := n.Report(at(n.now)).Workers; len(left) > 0 {
		t.Errorf("the node still reports %v", left)
	}
}

func TestNothingIsLaunchedWithoutALease(t *testing.T) {
	n := &node{t: t}
	n.expect(orders(run(1)))
	forNoReport := &core.Grant{ReportTime: at(0).Wall, Duration: leaseTime}
	n.expect(core.Assignment{Grant: forNoReport, Orders: []core.Order{run(1)}})
	late := n.heartbeat(run(1))
	n.now = leaseTime // a lease counts from the report, not from the answer
	n.expect(late)
	n.expect(n.heartbeat(run(1)), "1: launch, lease until 10m0s")
}

func TestAnOlderAssignmentChangesNothing(t *testing.T) {
	n := &node{t: t}
	first := n.heartbeat(run(1))
	first.Position = 2
	n.expect(first, "1: launch, lease until 5m0s")
	n.now = time.Minute
	older := n.heartbeat(run(2))
	older.Position = 1
	if plan := n.expect(older); plan.Lease != nil || !plan.Answered {
		t.Errorf("it should answer the report without renewing the lease: %+v", plan)
	}
}

func TestWorkersThatCannotBeLaunchedAreReportedAsEnded(t *testing.T) {
	n := &node{t: t}
	n.expect(n.heartbeat(stop(2, 0), core.Order{WorkerID: job(1), Started: true}),
		"2: it was stopped first", "1: the agent has no record of it")
	if !n.ReportDue() {
		t.Error("no report is due")
	}
	got := n.Report(at(0)).Workers
	if len(got) != 2 || got[0].Exit != work.Lost || got[1].Exit != work.NeverStarted {
		t.Errorf("the node reports %+v", got)
	}
}

func TestADelayedLaunchHoldsUpNoOther(t *testing.T) {
	n := &node{t: t}
	n.expect(n.heartbeat(core.Order{WorkerID: job(1), Delayed: true}, run(2)), "2: launch, lease until 5m0s")
	n.expect(orders(run(1), run(2)), "1: launch, lease until 5m0s")
}

func TestManyWorkersAreLaunchedInBatches(t *testing.T) {
	n := &node{t: t}
	a := n.heartbeat()
	for i := range 20 {
		a.Orders = append(a.Orders, run(i+1))
	}
	for _, want := range []int{16, 4, 0} {
		if got := len(n.Reconcile(at(0), a).Launch); got != want {
			t.Fatalf("%d workers are launched, want %d", got, want)
		}
	}
}

func TestAnUnwantedWorkerIsKilledWithoutANewLease(t *testing.T) {
	n := &node{t: t, now: time.Hour}
	n.Adopt(job(1), core.Control{LeaseEnd: at(leaseTime).Boot})
	n.Adopt(job(2), core.Control{LeaseEnd: at(leaseTime).Boot})
	n.expect(n.heartbeat(run(2)), "1: lease until 5m0s, kill by 1h0m0s", "2: lease until 1h5m0s")
}

func TestASerialIsEchoedOnlyOnceEveryWorkerHasTheLease(t *testing.T) {
	n := &node{t: t}
	n.Adopt(job(1), core.Control{})
	n.expect(n.heartbeat(run(1)), "1: lease until 5m0s")
	n.DeliveryFailed(job(1))
	if got := n.LeaseSerial(); got != 0 {
		t.Errorf("after a failed delivery the serial is %d", got)
	}
	n.expect(orders(run(1)), "1: lease until 5m0s")
	if got := n.LeaseSerial(); got != 7 {
		t.Errorf("after the second delivery the serial is %d", got)
	}
}

func TestNewsWaitsForTheAnswerToTheLastReport(t *testing.T) {
	n := &node{t: t}
	answer := n.heartbeat()
	answer.Grant.Duration = 20 * time.Second
	n.WantReport()
	n.expect(orders())
	if n.ReportDue() {
		t.Error("a report is due before the answer")
	}
	if plan := n.expect(answer); !n.ReportDue() || plan.Heartbeat != 2*time.Second {
		t.Errorf("after the answer, due is %t and the heartbeat %s", n.ReportDue(), plan.Heartbeat)
	}
}

func TestReportedFrozenTimeNeverShrinks(t *testing.T) {
	n := &node{t: t}
	n.Adopt(job(1), core.Control{})
	n.Refresh(at(time.Minute), job(1), core.Status{StartedAt: at(0).Wall, FrozenSince: at(0).Boot})
	n.Observe(core.Now{}, work.WorkerReport{WorkerID: job(1), Exit: work.Lost})
	if got := n.Report(at(time.Minute)).Workers[0].Frozen; got != time.Minute {
		t.Errorf("it reports %s frozen", got)
	}
}
