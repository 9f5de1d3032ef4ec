package shell_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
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

func (w *world) startBuggy(service buggy) lines {
	said := make(lines, 100)
	w.logger = slog.New(slog.NewTextHandler(said, nil))
	w.start(nil, func() shell.Service { return new(service) })
	return said
}

func TestACommandThatCausesAPanicIsRefusedAndLeavesNoTrace(t *testing.T) {
	inMemory(t, func(w *world) {
		said := w.startBuggy(buggy{armed: new(atomic.Bool)})
		w.expectNumber(1)
		if _, err := w.call(&busv1.Command{Actor: "poison"}); status.Code(err) != codes.Internal {
			w.Fatalf("got %v, want Internal, which no client repeats", err)
		}
		if line := <-said; !strings.Contains(line, "quarantine_test.go") {
			w.Errorf("the log lacks the stack: %s", line)
		}
		w.expectNumber(2)
	})
}

func TestAServiceThatPanicsWhenWokenStillTakesCommands(t *testing.T) {
	inMemory(t, func(w *world) {
		armed := new(atomic.Bool)
		w.startBuggy(buggy{armed: armed})
		w.expectNumber(1)
		armed.Store(true)
		if _, err := w.call(&busv1.Command{}); status.Code(err) != codes.Internal {
			w.Fatalf("the command that met the bug got %v", err)
		}
		w.expectNumber(2)
	})
}

func TestAFailedQueryOfTheLedgerIsAWarning(t *testing.T) {
	inMemory(t, func(w *world) {
		said := w.startBuggy(buggy{armed: new(atomic.Bool), err: errors.New("no such table")})
		w.expectNumber(1)
		if line := <-said; !strings.Contains(line, "level=WARN") || !strings.Contains(line, "no such table") {
			w.Errorf("the log says %s", line)
		}
	})
}
