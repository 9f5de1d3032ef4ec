package shell_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world runs shells on the memory adapter.
type world struct {
	*testing.T
	log    port.Log
	bus    port.Bus
	clock  *memory.Clock
	logger *slog.Logger
}

// inMemory runs a test in a bubble, which tells when every goroutine waits. The bubble's own clock moves only if the
// test has to wait for a timer of package time, so it also shows that the shell goes by its Clock alone.
func inMemory(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		test(&world{
			T: t, log: memory.NewLog(), bus: memory.NewBus(), clock: memory.NewClock(noon),
			logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		})
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the test waited %s on a clock that is not the shell's", waited)
		}
	})
}

// await moves the clock from timer to timer until a condition holds.
func (w *world) await(what string, holds func() bool) {
	w.Helper()
	deadline := w.clock.SinceBoot() + 3*time.Hour
	synctest.Wait()
	for !holds() {
		wait, pending := w.clock.UntilNextTimer()
		if !pending || w.clock.SinceBoot() > deadline {
			w.Fatalf("gave up waiting for %s", what)
		}
		w.clock.Advance(wait)
		synctest.Wait()
	}
}

// A process is one running shell.
type process struct {
	health *health.Part
	stop   context.CancelFunc
	ended  chan error
}

// start runs a service until the test ends, and returns once it has nothing more to do.
func (w *world) start(leases *lease.Registry, service func() shell.Service) *process {
	ctx, stop := context.WithCancel(w.Context())
	p := &process{health: new(health.Board).Add("placement"), stop: stop, ended: make(chan error, 1)}
	s := &shell.Shell{
		Name: bus.Placement, New: service, Log: w.log, Bus: w.bus, Clock: w.clock, Leases: leases,
		Health: p.health, Logger: w.logger,
	}
	go func() { p.ended <- s.Run(ctx) }()
	w.Cleanup(synctest.Wait)
	synctest.Wait()
	return p
}

func (w *world) awaitState(p *process, state health.State) {
	w.Helper()
	w.await("the state "+string(state), func() bool { return p.health.State() == state })
}

func (w *world) awaitEnd(p *process) error {
	w.Helper()
	w.await("the shell to end", func() bool { return len(p.ended) > 0 })
	return <-p.ended
}

type outcome struct {
	reply *busv1.Reply
	err   error
}

// send returns once the command has gone as far as it can without time passing.
func (w *world) send(to bus.Service, command *busv1.Command) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		reply, err := to.Call(w.Context(), bus.Caller{Bus: w.bus, Clock: w.clock}, command)
		done <- outcome{reply, err}
	}()
	synctest.Wait()
	return done
}

func (w *world) result(sent <-chan outcome) (*busv1.Reply, error) {
	w.Helper()
	w.await("an answer", func() bool { return len(sent) > 0 })
	o := <-sent
	return o.reply, o.err
}

func (w *world) call(command *busv1.Command) (*busv1.Reply, error) {
	w.Helper()
	return w.result(w.send(bus.Placement, command))
}

func (w *world) expectNumber(want uint64) {
	w.Helper()
	if reply, err := w.call(&busv1.Command{}); reply.GetJob() != want {
		w.Fatalf("got %v, %v; want number %d", reply, err, want)
	}
}
