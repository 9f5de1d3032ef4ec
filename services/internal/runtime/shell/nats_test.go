package shell_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

const (
	shortLease = 600 * time.Millisecond
	// No test outlasts an endless lease.
	endlessLease = time.Hour
)

// A natsProcess is a shell with a NATS connection of its own, for the tests that break that connection.
type natsProcess struct {
	*natstest.Cable
	health *health.Part
	steps  atomic.Int64
	stop   func()
}

func startOnNATS(t *testing.T, conn *nats.Conn, duration time.Duration, pause func()) *natsProcess {
	p := &natsProcess{Cable: natstest.Plug(t, conn), health: new(health.Board).Add("placement")}
	leases := must(natsadapter.OpenLeases(t.Context(), p.Conn, 1))
	s := &shell.Shell{
		Name: bus.Placement, Log: natsadapter.Log(must(events.Open(t.Context(), p.Conn))), Bus: natsadapter.Bus(p.Conn),
		Clock: clock.System, Health: p.health, Logger: natstest.Logger(t),
		Leases: lease.NewRegistry(leases, clock.System, lease.ProcessName(), duration),
		New:    func() shell.Service { return &counter{pause: func() { p.steps.Add(1); pause() }} },
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if <-ended != nil {
			t.Error("the shell ended with an error")
		}
	})
	t.Cleanup(p.stop)
	return p
}

func (p *natsProcess) becomes(t *testing.T, state health.State) *natsProcess {
	t.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(5*time.Millisecond); p.health.State() != state; <-ticks {
		if time.Now().After(deadline) {
			t.Fatalf("it is %s, and never became %s", p.health.State(), state)
		}
	}
	return p
}

func TestAStandbyGoesOnFromWhereAKilledLeaderStopped(t *testing.T) {
	t.Parallel()
	conn, _ := natstest.Start(t)
	first := startOnNATS(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 1)
	first.Close()
	startOnNATS(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 2)
}

func TestALeaderThatWasCutOffAnswersNothingAndStandsBy(t *testing.T) {
	t.Parallel()
	conn, _ := natstest.Start(t)
	first := startOnNATS(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 1)
	restore := first.Deafen()
	defer restore()
	second := startOnNATS(t, conn, endlessLease/60, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 2) // which reaches the first as well

	before := first.steps.Load()
	restore()
	first.becomes(t, health.Standby)
	expectNumber(t, conn, 3)
	if first.steps.Load() != before || second.health.State() != health.Leader {
		t.Errorf("the old leader took %d steps after it was replaced, and the new one is %s",
			first.steps.Load()-before, second.health.State())
	}
}

func TestACommitWhoseAnswerIsLostIsStoredOnceAndTheEpochGoesOn(t *testing.T) {
	t.Parallel()
	conn, log := natstest.Start(t)
	deafened := make(chan func(), 1)
	var p atomic.Pointer[natsProcess]
	p.Store(startOnNATS(t, conn, endlessLease, sync.OnceFunc(func() { deafened <- p.Load().Deafen() })).becomes(t,
		health.Leader))
	sends := must(conn.SubscribeSync("ebb.log.placement"))
	go func() {
		defer (<-deafened)()
		must(sends.NextMsg(time.Minute))
		must(sends.NextMsg(time.Minute))
	}()
	expectNumber(t, conn, 1)
	expectNumber(t, conn, 2)
	if head := must(log.Head(t.Context())); head != 3 {
		t.Errorf("the log has %d commits, want an epoch and two more", head)
	}
}

func expectNumber(t *testing.T, conn *nats.Conn, want uint64) {
	t.Helper()
	reply, err := bus.Placement.Call(t.Context(), natsadapter.Caller(conn), &busv1.Command{})
	if reply.GetJob() != want {
		t.Fatalf("got %v, %v; want number %d", reply, err, want)
	}
}
