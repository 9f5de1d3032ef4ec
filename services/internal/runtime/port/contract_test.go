package port_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type adapter struct {
	log    port.Log
	bus    port.Bus
	leases port.Leases
	clock  port.Clock
	// advance moves a clock that does not move by itself.
	advance func(time.Duration)
}

func onEachAdapter(t *testing.T, test func(*testing.T, adapter)) {
	t.Run("nats", func(t *testing.T) {
		conn, log := natstest.Start(t)
		leases := must(nats.OpenLeases(t.Context(), conn, 1))
		test(t, adapter{nats.Log(log), nats.Bus(conn), leases, clock.System, func(time.Duration) {}})
	})
	t.Run("memory", func(t *testing.T) {
		c := memory.NewClock(noon)
		test(t, adapter{memory.NewLog(), memory.NewBus(), memory.NewLeases(), c, c.Advance})
	})
}

func cancellationBy(actor string) []*ebbv1.Event {
	return []*ebbv1.Event{codec.EncodeEvent(event.JobCancelRequested{Job: 1, Actor: actor})}
}

func TestCommitsAreNumberedAndChained(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ctx := t.Context()
		if head := must(a.log.Head(ctx)); head != 0 {
			t.Fatalf("the head of an empty log is %d", head)
		}
		placement := must(a.log.Lead(ctx, "placement", noon, events.Mark{}))
		billing := must(a.log.Lead(ctx, "billing", noon, must(a.log.Get(ctx, 1)).Mark))
		must(0, placement.Append(ctx, noon.Add(time.Hour), must(a.log.Get(ctx, 2)).Mark, cancellationBy("ada")))
		head := must(a.log.Head(ctx))
		if head != 3 || placement.Last() != 3 || billing.Last() != 2 || billing.Epoch() != 1 {
			t.Errorf("the head is %d, placement is at %d, and billing at %d in epoch %d",
				head, placement.Last(), billing.Last(), billing.Epoch())
		}
		if size := must(a.log.Size(ctx)); size < uint64(proto.Size(must(a.log.Get(ctx, 3)).Commit)) {
			t.Errorf("three commits take %d bytes", size)
		}
		if last := must(a.log.Get(ctx, 3)).Commit; len(last.GetEvents()) != 1 || last.GetReadPosition() != 2 {
			t.Errorf("the last commit is %v", last)
		}

		must(a.log.Lead(ctx, "placement", noon, events.Mark{})) // by a clock that is behind its predecessor's
		var verifier events.Verifier
		for at := range events.Position(4) {
			if err := verifier.Verify(must(a.log.Get(ctx, at+1))); err != nil {
				t.Error(err)
			}
		}
		if _, err := a.log.Get(ctx, 5); err == nil {
			t.Error("a commit beyond the head was found")
		}
	})
}

func TestANewEpochFencesOffTheOldWriter(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ctx := t.Context()
		old := must(a.log.Lead(ctx, "placement", noon, events.Mark{}))
		successor := must(a.log.Lead(ctx, "placement", noon, events.Mark{}))
		if err := old.Append(ctx, noon, events.Mark{}, cancellationBy("ada")); !errors.Is(err, events.ErrFenced) {
			t.Errorf("the old writer's append returned %v", err)
		}
		must(0, successor.Append(ctx, noon, events.Mark{}, cancellationBy("ada")))
		if successor.Epoch() != 2 || successor.Last() != 3 {
			t.Errorf("the successor is at commit %d in epoch %d", successor.Last(), successor.Epoch())
		}
	})
}

func TestACommitThatIsTooLargeIsRefused(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		writer := must(a.log.Lead(t.Context(), "placement", noon, events.Mark{}))
		huge := cancellationBy(strings.Repeat("x", events.MaxCommitSize))
		err := writer.Append(t.Context(), noon, events.Mark{}, huge)
		if head := must(a.log.Head(t.Context())); err == nil || head != 1 {
			t.Errorf("the append returned %v, and the head is %d", err, head)
		}
	})
}

func TestAFollowerGetsOldCommitsThenNewOnesThenItsContextsError(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		writer := must(a.log.Lead(ctx, "placement", noon, events.Mark{}))
		must(0, writer.Append(ctx, noon, events.Mark{}, cancellationBy("ada")))
		next, stop := iter.Pull2(a.log.FollowStored(ctx, 1))
		defer stop()
		expect := func(at events.Position) {
			t.Helper()
			data, err, _ := next()
			if got := must(events.Decode(at, must(data, err))); !slices.Equal(got.Hash, must(a.log.Get(ctx, at)).Hash) {
				t.Errorf("in place of commit %d came %v", at, got.Commit)
			}
		}
		expect(2)
		go func() { must(0, writer.Append(t.Context(), noon, events.Mark{}, cancellationBy("grace"))) }()
		expect(3)
		cancel()
		if _, err, _ := next(); !errors.Is(err, context.Canceled) {
			t.Errorf("following ended with %v", err)
		}
	})
}

func TestARequestGetsTheFirstAnswer(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		subscription := must(a.bus.Subscribe("echo", func(msg *port.Message) {
			must(0, msg.Reply([]byte(string(msg.Data)+" in "+msg.Traceparent)))
			_ = msg.Reply([]byte("too late"))
		}))
		defer subscription.Close()
		answer := string(must(a.bus.Request(t.Context(), "echo", []byte("hello"), "a span")))
		if answer != "hello in a span" {
			t.Errorf("the answer is %q", answer)
		}
	})
}

func TestARequestThatNobodyReceivesSaysSo(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ignore := func(*port.Message) {}
		defer must(a.bus.Subscribe("other", ignore)).Close()
		must(a.bus.Subscribe("closed", ignore)).Close()
		if _, err := a.bus.Request(t.Context(), "closed", nil, ""); !errors.Is(err, port.ErrNoSubscribers) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnUnansweredRequestEndsWithItsContext(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		defer must(a.bus.Subscribe("silent", func(*port.Message) { cancel() })).Close()
		if _, err := a.bus.Request(ctx, "silent", nil, ""); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestEverySubscriberDrainsWhatWasSentInOrder(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		var received [2]chan byte
		var subscriptions [2]port.Subscription
		for i := range received {
			received[i] = make(chan byte, 101)
			subscriptions[i] = must(a.bus.Subscribe("news", func(msg *port.Message) { received[i] <- msg.Data[0] }))
		}
		for n := range byte(100) {
			must(0, a.bus.Publish("news", []byte{n}))
		}
		for i, subscription := range subscriptions {
			subscription.Drain(t.Context())
			subscription.Close()
			if len(received[i]) != 100 {
				t.Fatalf("subscriber %d has received %d of 100 messages", i, len(received[i]))
			}
			for want := range byte(100) {
				if got := <-received[i]; got != want {
					t.Fatalf("subscriber %d received message %d in place of %d", i, got, want)
				}
			}
		}
		if _, err := a.bus.Request(t.Context(), "news", []byte{100}, ""); !errors.Is(err, port.ErrNoSubscribers) {
			t.Errorf("a request after the drain returned %v", err)
		}
	})
}

func TestALeaseRecordIsWrittenOnlyAtItsCurrentRevision(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		ctx := t.Context()
		first := must(a.leases.Swap(ctx, "placement", 0, []byte("ada")))
		second := must(a.leases.Swap(ctx, "placement", first, []byte("grace")))
		for _, stale := range []port.Revision{0, first} {
			_, err := a.leases.Swap(ctx, "placement", stale, []byte("alan"))
			if !errors.Is(err, port.ErrStaleRevision) {
				t.Errorf("a write at revision %d returned %v", stale, err)
			}
		}
		if got := must(a.leases.Get(ctx, "placement")); string(got.Value) != "grace" || got.Revision != second {
			t.Errorf("the record is %+v, want grace's at revision %d", got, second)
		}
		third := must(a.leases.Swap(ctx, "placement", second, nil))
		got := must(a.leases.Get(ctx, "placement"))
		if len(got.Value) != 0 || got.Revision != third || third <= second {
			t.Errorf("the emptied record is %+v, after revision %d", got, second)
		}
		if got := must(a.leases.Get(ctx, "billing")); got.Revision != 0 {
			t.Errorf("a record that was never written is %+v", got)
		}
	})
}

func TestTimersFireOnceTheirTimeHasPassed(t *testing.T) {
	onEachAdapter(t, func(t *testing.T, a adapter) {
		const short = 5 * time.Millisecond
		began, sinceBoot := a.clock.Monotonic(), a.clock.SinceBoot()
		late, soon := a.clock.After(time.Hour), a.clock.After(short)
		expiring, cancel := a.clock.WithTimeout(t.Context(), short)
		defer cancel()
		lasting, cancelLasting := a.clock.WithTimeout(t.Context(), time.Hour)
		<-a.clock.After(0)

		a.advance(short)
		<-soon
		<-expiring.Done()
		if passed := a.clock.Monotonic().Sub(began); passed < short || a.clock.SinceBoot() <= sinceBoot {
			t.Errorf("the timers fired after %s", passed)
		}
		select {
		case <-late:
			t.Error("a timer fired early")
		case <-lasting.Done():
			t.Error("a context ended early")
		default:
		}
		cancelLasting()
		if !errors.Is(expiring.Err(), context.DeadlineExceeded) || !errors.Is(lasting.Err(), context.Canceled) {
			t.Errorf("the contexts ended with %v and %v", expiring.Err(), lasting.Err())
		}
	})
}
