package shell_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
)

// counter numbers the commands that it is sent, through the log.
type counter struct {
	noSnapshots
	count   work.JobID
	decided []event.Event
	pause   func() // before each commit
}

func (c *counter) Apply(_ time.Time, e event.Event) error {
	c.count++
	if event.JobOf(e) != c.count {
		return errors.New("a number is skipped or repeated")
	}
	return nil
}

func (c *counter) Due() time.Time { return time.Time{} }

func (c *counter) Handle(_ time.Time, command *busv1.Command) *busv1.Reply {
	e := event.JobCancelRequested{Job: c.count + 1}
	if command.GetActor() == "unwritable" {
		e.Actor = strings.Repeat("x", events.MaxCommitSize)
	}
	c.count, c.decided = e.Job, append(c.decided, e)
	return &busv1.Reply{Kind: &busv1.Reply_Job{Job: uint64(c.count)}}
}

func (c *counter) Wake(context.Context, time.Time, uint64) ([]event.Event, error) {
	c.pause()
	decided := c.decided
	c.decided = nil
	return decided, nil
}

func newCounter() shell.Service { return &counter{pause: func() {}} }

// newPausedCounter makes no commit until it is resumed.
func newPausedCounter() (service func() shell.Service, resume func()) {
	resumed := make(chan struct{})
	return func() shell.Service { return &counter{pause: func() { <-resumed }} }, func() { close(resumed) }
}

func TestCommandsThatArriveDuringOneWriteShareTheNext(t *testing.T) {
	inMemory(t, func(w *world) {
		service, resume := newPausedCounter()
		w.start(nil, service)
		const burst = 50
		for range 1 + burst {
			w.send(bus.Placement, &busv1.Command{})
		}
		resume()
		synctest.Wait()
		w.expectNumber(burst + 2)

		var verifier events.Verifier
		var sizes []int
		for at := range must(w.log.Head(w.Context())) {
			entry := must(w.log.Get(w.Context(), at+1))
			must(0, verifier.Verify(entry))
			sizes = append(sizes, len(entry.Commit.GetEvents()))
		}
		if want := []int{0, 1, burst, 1}; !slices.Equal(sizes, want) {
			w.Errorf("the commits have %v events, want %v", sizes, want)
		}
	})
}

func TestACommandThatFindsNoRoomIsPutOff(t *testing.T) {
	inMemory(t, func(w *world) {
		service, resume := newPausedCounter()
		defer resume()
		w.logger = slog.New(slog.DiscardHandler) // each published command has a reply that is lost
		w.start(nil, service)
		w.send(bus.Placement, &busv1.Command{})
		for range 20_000 {
			must(0, w.bus.Publish(bus.Placement.Subject(), nil))
		}
		_, err := w.call(&busv1.Command{})
		if refusal := status.Convert(err); refusal.Code() != codes.ResourceExhausted || len(refusal.Details()) != 1 {
			w.Errorf("got %v, want ResourceExhausted and when to try again", err)
		}
	})
}

func TestAfterAFailedAppendMemoryIsFoldedAfresh(t *testing.T) {
	inMemory(t, func(w *world) {
		alarms := make(chan *port.Message, 10)
		defer must(w.bus.Subscribe(bus.WriteFailed, func(msg *port.Message) { alarms <- msg })).Close()
		w.start(nil, newCounter)
		w.expectNumber(1)
		if _, err := w.call(&busv1.Command{Actor: "unwritable"}); status.Code(err) != codes.Unavailable {
			w.Fatalf("got %v, want Unavailable", err)
		}
		w.expectNumber(2)
		if len(alarms) != 1 {
			w.Errorf("the failed write was announced %d times", len(alarms))
		}
	})
}

func TestALeaderStepsDownForAHigherEpoch(t *testing.T) {
	inMemory(t, func(w *world) {
		old := w.start(nil, newCounter)
		w.expectNumber(1)
		w.start(nil, newCounter)
		if err := w.awaitEnd(old); !errors.Is(err, shell.ErrSuperseded) {
			w.Fatalf("the old leader ended with %v", err)
		}
		w.expectNumber(2)
	})
}

func TestACommitIsNeverDatedBeforeWhatItsWriterHasRead(t *testing.T) {
	inMemory(t, func(w *world) {
		tomorrow := noon.Add(24 * time.Hour)
		must(w.log.Lead(w.Context(), "billing", tomorrow, events.Mark{}))
		w.start(nil, newCounter)
		w.expectNumber(1)
		if dated := must(w.log.Get(w.Context(), 3)).Time(); dated.Before(tomorrow) {
			w.Errorf("the commit is dated %v", dated)
		}
	})
}

// An alarm is a counter that counts once, at a set time.
type alarm struct {
	counter
	at time.Time
}

func (a *alarm) Due() time.Time {
	if a.count > 0 {
		return time.Time{}
	}
	return a.at
}

func (a *alarm) Wake(context.Context, time.Time, uint64) ([]event.Event, error) {
	a.count++
	return []event.Event{event.JobCancelRequested{Job: a.count}}, nil
}

func TestAServiceIsWokenWhenItIsDue(t *testing.T) {
	inMemory(t, func(w *world) {
		due := noon.AddDate(0, 1, 0)
		w.start(nil, func() shell.Service { return &alarm{at: due} })
		w.await("a commit", func() bool { return must(w.log.Head(w.Context())) == 2 })
		if dated := must(w.log.Get(w.Context(), 2)).Time(); !dated.Equal(due) {
			w.Errorf("the commit is dated %v, want %v", dated, due)
		}
	})
}

func TestAServiceStopsAtACommitFromANewerRelease(t *testing.T) {
	inMemory(t, func(w *world) {
		p := w.start(nil, newCounter)
		w.expectNumber(1)
		billing := must(w.log.Lead(w.Context(), "billing", noon, events.Mark{}))
		unknownEvent := &ebbv1.Event{}
		must(0, billing.Append(w.Context(), noon, events.Mark{}, []*ebbv1.Event{unknownEvent}))
		if err := w.awaitEnd(p); !errors.Is(err, events.ErrNewerFormat) {
			w.Errorf("it ended with %v", err)
		}
	})
}

type noSnapshots struct{}

func (noSnapshots) MarshalBinary() ([]byte, error) { return nil, errors.ErrUnsupported }
func (noSnapshots) UnmarshalBinary([]byte) error   { return errors.ErrUnsupported }
