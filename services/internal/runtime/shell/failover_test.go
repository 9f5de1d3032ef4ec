package shell_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// flakyLeases lets a test stop one process from renewing its lease.
type flakyLeases struct {
	port.Leases
	down atomic.Bool
}

func (l *flakyLeases) Swap(ctx context.Context, name string, at port.Revision, value []byte) (port.Revision, error) {
	if l.down.Load() {
		return 0, errors.New("out of reach")
	}
	return l.Leases.Swap(ctx, name, at, value)
}

func TestAStandbyTakesOverOnlyOnceTheLeaseHasRunOut(t *testing.T) {
	inMemory(t, func(w *world) {
		store := memory.NewLeases()
		link := &flakyLeases{Leases: store}
		first := w.start(lease.NewRegistry(link, w.clock, "first", time.Hour), newCounter)
		second := w.start(lease.NewRegistry(store, w.clock, "second", time.Hour), newCounter)
		w.expectNumber(1)

		w.clock.SetWall(noon.AddDate(0, 1, 0)) // which must end no lease
		link.down.Store(true)
		w.awaitState(second, health.Leader)
		if waited := w.clock.SinceBoot(); waited < time.Hour || waited > 70*time.Minute {
			w.Errorf("the standby took over a lease of an hour after %s", waited)
		}
		w.awaitState(first, health.Standby)
		w.expectNumber(2)
	})
}

func TestALeaderThatIsStoppedAnswersWhatItTookAndGivesUpItsLease(t *testing.T) {
	inMemory(t, func(w *world) {
		store := memory.NewLeases()
		service, resume := newPausedCounter()
		first := w.start(lease.NewRegistry(store, w.clock, "first", time.Hour), service)
		second := w.start(lease.NewRegistry(store, w.clock, "second", lease.Usual), newCounter)
		var sent []<-chan outcome
		for range 20 {
			sent = append(sent, w.send(bus.Placement, &busv1.Command{}))
		}
		first.stop()
		synctest.Wait()
		resume()
		for _, command := range sent {
			must(w.result(command))
		}
		must(0, w.awaitEnd(first))

		w.awaitState(second, health.Leader)
		if waited := w.clock.SinceBoot(); waited > time.Second {
			w.Errorf("the standby waited %s for a lease that was given up", waited)
		}
		w.expectNumber(21)
		if last := must(w.log.Get(w.Context(), must(w.log.Head(w.Context())))); last.Commit.GetEpoch() != 2 {
			w.Errorf("the last commit is of epoch %d, want 2", last.Commit.GetEpoch())
		}
	})
}

func TestOnlyACommandThatActsOnceIsSentAgain(t *testing.T) {
	inMemory(t, func(w *world) {
		copies := make(chan *port.Message, 100)
		defer must(w.bus.Subscribe(bus.Billing.Subject(), func(msg *port.Message) { copies <- msg })).Close()
		if _, err := w.result(w.send(bus.Billing, &busv1.Command{Actor: "once"})); err == nil || len(copies) != 1 {
			w.Fatalf("a command that nobody answered was sent %d times, and ended with %v", len(copies), err)
		}
		<-copies

		sent := w.send(bus.Billing, &busv1.Command{Kind: &busv1.Command_Cancel{Cancel: 1}})
		<-copies
		w.await("a second copy", func() bool { return len(copies) > 0 })
		must(0, bus.Answer(<-copies, &busv1.Reply{Position: 7}))
		if reply, err := w.result(sent); reply.GetPosition() != 7 {
			w.Errorf("got %v, %v", reply, err)
		}
	})
}
