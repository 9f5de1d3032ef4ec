package shell_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

// A buggy is a counter that panics on one command, and on every wake-up while its bug is armed.
type buggy struct {
	counter
	armed *atomic.Bool
	err   error // of every wake-up
}

func (b *buggy) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	reply := b.counter.Handle(now, command)
	if command.GetActor() == "poison" {
		panic("a bug")
	}
	return reply
}

func (b *buggy) Wake(context.Context, time.Time, uint64) ([]event.Event, error) {
	if b.armed.Load() {
		panic("a bug")
	}
	return b.Take(), b.err
}

func (b *buggy) Take() []event.Event {
	decided := b.decided
	b.decided = nil
	return decided
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func runBuggy(t *testing.T, service buggy) (*nats.Conn, lines) {
	conn, log := natstest.Start(t)
	said := make(lines, 100)
	s := &shell.Shell{
		Name: bus.Placement, Conn: conn, Log: log, Logger: slog.New(slog.NewTextHandler(said, nil)),
		New: func() shell.Service { return new(service) },
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return conn, said
}

// numbered repeats a command for as long as the service is starting afresh.
func numbered(t *testing.T, conn *nats.Conn) uint64 {
	t.Helper()
	for range 10 {
		asking, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		reply, err := bus.Placement.Call(asking, conn, &busv1.Command{})
		cancel()
		if err == nil {
			return reply.GetJob()
		}
	}
	t.Fatal("the service takes no commands")
	return 0
}

func TestACommandThatCausesAPanicIsRefusedAndLeavesNoTrace(t *testing.T) {
	conn, said := runBuggy(t, buggy{armed: new(atomic.Bool)})
	expectNumber(t, conn, 1)
	if _, err := bus.Placement.Call(t.Context(), conn, &busv1.Command{Actor: "poison"}); status.Code(err) != codes.Internal {
		t.Fatalf("got %v, want Internal, which no client repeats", err)
	}
	if line := <-said; !strings.Contains(line, "quarantine_test.go") {
		t.Errorf("the log lacks the stack: %s", line)
	}
	if n := numbered(t, conn); n != 2 {
		t.Errorf("the next command got the number %d", n)
	}
}

func TestAServiceThatPanicsWhenWokenStillTakesCommands(t *testing.T) {
	armed := new(atomic.Bool)
	conn, _ := runBuggy(t, buggy{armed: armed})
	expectNumber(t, conn, 1)
	armed.Store(true)
	if n := numbered(t, conn); n != 2 {
		t.Errorf("the next command got the number %d", n)
	}
}

func TestAFailedQueryOfTheLedgerIsAWarning(t *testing.T) {
	conn, said := runBuggy(t, buggy{armed: new(atomic.Bool), err: errors.New("no such table")})
	expectNumber(t, conn, 1)
	if line := <-said; !strings.Contains(line, "level=WARN") || !strings.Contains(line, "no such table") {
		t.Errorf("the log says %s", line)
	}
}

type panicking struct{}

func (panicking) Apply(time.Time, event.Event) error { panic("a bug") }

func TestAPanicWhileFoldingIsAnError(t *testing.T) {
	d := shell.Delivery{Commit: event.Commit{Position: 7, Events: []event.Event{event.JobRequeued{Job: 1}}}}
	if err := d.Fold(panicking{}); !errors.Is(err, event.ErrPanic) || !strings.Contains(err.Error(), "commit 7") {
		t.Errorf("got %v", err)
	}
}
