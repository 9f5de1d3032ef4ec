package shell_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

const (
	shortLease = 600 * time.Millisecond
	// No test outlasts an endless lease, so a takeover shows that it was given up.
	endlessLease = time.Hour
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A process is a shell with a connection of its own.
type process struct {
	*natstest.Cable
	health *health.Part
	steps  atomic.Int64
	stop   func()
}

func startProcess(t *testing.T, conn *nats.Conn, duration time.Duration, pause func()) *process {
	p := &process{Cable: natstest.Plug(t, conn), health: new(health.Board).Add("placement")}
	s := &shell.Shell{
		Name: bus.Placement, Conn: p.Conn, Log: must(events.Open(t.Context(), p.Conn)), Health: p.health, Logger: natstest.Logger(t),
		Leases: must(lease.Open(t.Context(), p.Conn, 1, duration)),
		New:    func() shell.Service { return &counter{pause: func() { p.steps.Add(1); pause() }} },
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		if cancel(); <-ended != nil {
			t.Error("the shell ended with an error")
		}
	})
	t.Cleanup(p.stop)
	return p
}

func (p *process) becomes(t *testing.T, state health.State) *process {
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
	first := startProcess(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 1)
	first.Close()
	startProcess(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 2)
}

func TestALeaderThatWasCutOffAnswersNothingAndStandsBy(t *testing.T) {
	t.Parallel()
	conn, _ := natstest.Start(t)
	first := startProcess(t, conn, shortLease, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 1)
	restore := first.Deafen()
	defer restore()
	second := startProcess(t, conn, endlessLease/60, func() {}).becomes(t, health.Leader)
	expectNumber(t, conn, 2) // which reaches the first as well

	before := first.steps.Load()
	restore()
	first.becomes(t, health.Standby)
	if expectNumber(t, conn, 3); first.steps.Load() != before || second.health.State() != health.Leader {
		t.Errorf("the old leader took %d steps after it was replaced, and the new one is %s", first.steps.Load()-before, second.health.State())
	}
}

func TestALeaderThatIsStoppedAnswersWhatItTookAndGivesUpItsLease(t *testing.T) {
	t.Parallel()
	conn, log := natstest.Start(t)
	writing, resume := make(chan struct{}), make(chan struct{})
	first := startProcess(t, conn, endlessLease, sync.OnceFunc(func() { close(writing); <-resume })).becomes(t, health.Leader)
	startProcess(t, conn, shortLease, func() {}).becomes(t, health.Standby)

	replies := must(conn.SubscribeSync("replies"))
	const sent = 20
	for i := range sent {
		if err := errors.Join(conn.PublishRequest(bus.Placement.Subject(), "replies", nil), conn.Flush()); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			<-writing
		}
	}
	go first.stop()
	close(resume)
	for range sent {
		must(replies.NextMsg(time.Minute))
	}
	first.stop()
	expectNumber(t, conn, sent+1)
	if last := must(log.Get(t.Context(), must(log.Head(t.Context())))); last.Commit.GetEpoch() != 2 {
		t.Errorf("the last commit is of epoch %d, want 2", last.Commit.GetEpoch())
	}
}

func TestACommitWhoseAnswerIsLostIsStoredOnceAndTheEpochGoesOn(t *testing.T) {
	t.Parallel()
	conn, log := natstest.Start(t)
	deafened := make(chan func(), 1)
	var p atomic.Pointer[process]
	p.Store(startProcess(t, conn, endlessLease, sync.OnceFunc(func() { deafened <- p.Load().Deafen() })).becomes(t, health.Leader))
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

func TestACommandThatFindsNoRoomIsPutOff(t *testing.T) {
	t.Parallel()
	conn, _ := natstest.Start(t)
	writing, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	startProcess(t, conn, endlessLease, sync.OnceFunc(func() { close(writing); <-resume })).becomes(t, health.Leader)
	for i := range 20_000 {
		if err := conn.PublishRequest(bus.Placement.Subject(), "nobody", nil); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			<-writing
		}
	}
	_, err := bus.Placement.Call(t.Context(), conn, &busv1.Command{})
	if refusal := status.Convert(err); refusal.Code() != codes.ResourceExhausted || len(refusal.Details()) != 1 {
		t.Errorf("got %v, want ResourceExhausted and when to try again", err)
	}
}

func TestOnlyACommandThatActsOnceIsSentAgain(t *testing.T) {
	t.Parallel()
	conn, _ := natstest.Start(t)
	dead := must(conn.SubscribeSync(bus.Billing.Subject()))
	go func() { _, _ = bus.Billing.Call(t.Context(), conn, &busv1.Command{Actor: "once"}) }()
	must(dead.NextMsg(time.Minute))
	go func() {
		must(dead.NextMsg(time.Minute))
		if err := bus.Answer(must(dead.NextMsg(time.Minute)), &busv1.Reply{Position: 7}); err != nil {
			panic(err)
		}
	}()
	// Had the first been sent again, that copy would have had the answer.
	if reply, err := bus.Billing.Call(t.Context(), conn, &busv1.Command{Kind: &busv1.Command_Cancel{Cancel: 1}}); reply.GetPosition() != 7 {
		t.Errorf("got %v, %v", reply, err)
	}
}
