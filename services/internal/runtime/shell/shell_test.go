package shell_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

// counter numbers the commands that it is sent, through the log.
type counter struct {
	count   work.JobID
	decided []event.Event
	pause   func() // before each commit
}

func (c *counter) Apply(_ time.Time, e event.Event) error {
	if c.count++; event.JobOf(e) != c.count {
		return errors.New("a number is skipped or repeated")
	}
	return nil
}

func (c *counter) Folded() event.Folder { return c }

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

func run(t *testing.T, conn *nats.Conn, log *events.Log, pause func()) <-chan error {
	t.Helper()
	s := &shell.Shell{Name: bus.Placement, Conn: conn, Log: log, Logger: natstest.Logger(t), New: func() shell.Service { return &counter{pause: pause} }}
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return ended
}

func expectNumber(t *testing.T, conn *nats.Conn, want uint64) {
	t.Helper()
	if reply, err := bus.Placement.Call(t.Context(), conn, &busv1.Command{}); reply.GetJob() != want {
		t.Fatalf("got %v, %v; want number %d", reply, err, want)
	}
}

func TestCommandsThatArriveDuringOneWriteShareTheNext(t *testing.T) {
	conn, log := natstest.Start(t)
	writing, resume := make(chan struct{}), make(chan struct{})
	run(t, conn, log, sync.OnceFunc(func() { close(writing); <-resume }))
	var first sync.WaitGroup
	first.Go(func() { _, _ = bus.Placement.Call(t.Context(), conn, &busv1.Command{}) })
	<-writing
	const burst = 50
	for range burst {
		if err := conn.PublishRequest(bus.Placement.Subject(), "nobody", nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	close(resume)
	first.Wait()
	expectNumber(t, conn, burst+2)

	var verifier events.Verifier
	largest := 0
	for entry, err := range log.Read(t.Context(), 0) {
		if err := errors.Join(err, verifier.Verify(entry)); err != nil {
			t.Fatal(err)
		}
		largest = max(largest, len(entry.Commit.GetEvents()))
	}
	if largest < burst {
		t.Errorf("the largest commit has %d events, want all %d", largest, burst)
	}
}

func TestAfterAFailedAppendMemoryIsFoldedAfresh(t *testing.T) {
	conn, log := natstest.Start(t)
	run(t, conn, log, func() {})
	expectNumber(t, conn, 1)
	if _, err := bus.Placement.Call(t.Context(), conn, &busv1.Command{Actor: "unwritable"}); status.Code(err) != codes.Unavailable {
		t.Fatalf("got %v, want Unavailable", err)
	}
	for { // until the new epoch is committed
		if head, err := log.Head(t.Context()); err != nil || head == 3 {
			break
		}
	}
	expectNumber(t, conn, 2)
}

func TestALeaderStepsDownForAHigherEpoch(t *testing.T) {
	conn, log := natstest.Start(t)
	old := run(t, conn, log, func() {})
	expectNumber(t, conn, 1)
	run(t, conn, log, func() {})
	if err := <-old; !errors.Is(err, shell.ErrSuperseded) {
		t.Fatalf("the old leader ended with %v", err)
	}
	expectNumber(t, conn, 2)
}

func TestACommitIsNeverDatedBeforeWhatItsWriterHasRead(t *testing.T) {
	conn, log := natstest.Start(t)
	tomorrow := time.Now().Add(24 * time.Hour)
	if _, err := log.Lead(t.Context(), "billing", tomorrow, events.Mark{}); err != nil {
		t.Fatal(err)
	}
	run(t, conn, log, func() {})
	expectNumber(t, conn, 1)
	if entry, err := log.Get(t.Context(), 3); err != nil || entry.Time().Before(tomorrow) {
		t.Errorf("the commit is dated %v, %v", entry.Time(), err)
	}
}

func TestAServiceStopsAtACommitFromANewerRelease(t *testing.T) {
	conn, log := natstest.Start(t)
	ended := run(t, conn, log, func() {})
	expectNumber(t, conn, 1)
	if err := conn.Publish("ebb.log.billing", []byte{1 << 3, events.Format + 1}); err != nil { // field 1 is the format
		t.Fatal(err)
	}
	if err := <-ended; !errors.Is(err, events.ErrNewerFormat) {
		t.Errorf("it ended with %v", err)
	}
}
