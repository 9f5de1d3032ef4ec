package shell

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// shutdownGrace is how long a leader that is told to stop may go on with what it has taken.
const shutdownGrace = 5 * time.Second

// A term is one fold of the log, from a snapshot on: first as a standby, and then for the epoch that is led from it.
type term struct {
	*Shell
	service Service
	feed    follow.Feed
	read    events.Mark
	time    timekeeper
	logger  *slog.Logger

	lease   *lease.Lease
	writer  port.Writer
	leading bool
	surveys chan func()
	// stopping ends as soon as the process is told to stop, before the context of its work does.
	stopping context.Context

	stall stall
}

func (s *Shell) serveTerm(stopping context.Context) error {
	ctx, cancel := withGrace(stopping, s.Clock, shutdownGrace)
	defer cancel()
	kind := snapshot.Kind{Name: string(s.Name)}
	service, from := snapshot.Load(stopping, s.Snapshots, kind, s.New)
	snapshots := s.Snapshots.Keep(ctx, kind, func() snapshot.State { return s.New() })
	t := &term{
		Shell: s, service: service, feed: follow.Open(ctx, s.Log, from.Position), read: from.Mark, stopping: stopping,
		time: timekeeper{log: clock.NewLogTime(s.TrustedTime, from.Latest)}, logger: s.Logger.With("service", s.Name),
	}
	if err := t.standBy(stopping); err != nil {
		return err
	}
	defer t.lease.Release()
	if s.Leases != nil {
		snapshots.PreferStandby()
	}
	// Commands are taken from before the epoch is committed, so that the first follows it at once.
	commands, err := t.openInbox()
	if err != nil {
		return err
	}
	defer commands.abandon()
	if err := t.takeOver(stopping); err != nil {
		return err
	}
	return t.lead(ctx, commands)
}

// standBy catches up, so that a cold process does not take the lease from a warm one, and then
// folds until it has the lease.
func (t *term) standBy(ctx context.Context) error {
	head, err := t.Log.Head(ctx)
	if err != nil {
		return err
	}
	if err := t.foldThrough(ctx, head); err != nil {
		return err
	}
	t.Health.Set(health.Standby)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	acquired := make(chan error)
	go func() {
		var err error
		t.lease, err = t.Leases.Acquire(ctx, string(t.Name))
		acquired <- err
	}()
	for {
		select {
		case err := <-acquired:
			return err
		case record := <-t.feed:
			if err := t.fold(record); err != nil {
				cancel()
				if <-acquired == nil {
					t.lease.Release()
				}
				return err
			}
		}
	}
}

// takeOver commits a new epoch, and folds what the old leader wrote before it.
func (t *term) takeOver(ctx context.Context) (err error) {
	if err := t.lease.Await(ctx); err != nil {
		return err
	}
	if err := t.Guard.Check(ctx); err != nil { // NATS may have come back with less than it had
		return err
	}
	if t.writer, err = t.Log.Lead(ctx, string(t.Name), t.time.now(), t.read); err != nil {
		return notWritten(err)
	}
	if err := t.foldThrough(ctx, t.writer.Last()); err != nil {
		return err
	}
	t.leading = true
	if leader, ok := t.service.(Leader); ok {
		leader.Lead(t.time.now())
	}
	t.time.forgetJumps()
	t.Health.Set(health.Leader)
	if t.Leases != nil {
		t.Logger.Info("this process leads", "service", t.Name, "epoch", t.writer.Epoch())
	}
	return nil
}

func (t *term) foldThrough(ctx context.Context, position events.Position) error {
	for t.read.Position < position {
		if err := t.fold(t.feed.Next(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) foldArrived() error {
	for range len(t.feed) {
		if err := t.fold(<-t.feed); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) fold(record follow.Record) error {
	own := record.Entry.Commit.GetWriter() == string(t.Name)
	if own && t.writer != nil && record.Entry.Commit.GetEpoch() > t.writer.Epoch() {
		return ErrSuperseded
	}
	// A leader applied its own events as it decided them.
	if record.Err != nil || !own || !t.leading {
		if err := record.Fold(t.service); err != nil {
			return err
		}
	}
	if t.leading && !own {
		t.checkDate(record)
	}
	t.read = record.Entry.Mark
	t.time.log.Fold(record.Commit.Time)
	t.Health.Reach(uint64(t.read.Position))
	return nil
}

// checkDate names the writer whose clock is wrong.
func (t *term) checkDate(record follow.Record) {
	if ahead := record.Commit.Time.Sub(t.time.now()); ahead > clock.Tolerance {
		t.logger.Warn("clock skew: a commit is dated in the future; correct the clock of the machine that wrote it",
			"writer", record.Entry.Commit.GetWriter(), "ahead", ahead.Round(time.Second))
	}
}

// withGrace returns a context that ends a while after its parent, so that work under way can finish.
func withGrace(parent context.Context, c port.Clock, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		clock.Sleep(ctx, c, grace)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

var errNotWritten = errors.New("the log cannot be written")

func notWritten(err error) error {
	if err == nil || errors.Is(err, events.ErrFenced) {
		return err
	}
	return fmt.Errorf("%w: %w", errNotWritten, err)
}
