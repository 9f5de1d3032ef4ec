package shell

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// shutdownGrace is how long a leader that is told to stop may go on with what it has taken.
const shutdownGrace = 5 * time.Second

// A term is one fold of the log, from a snapshot on: first as a standby, and then for the epoch that is led from it.
type term struct {
	*Shell
	service Service
	feed    <-chan Delivery
	read    events.Mark
	clock   *clock.LogTime
	jumped  time.Duration // since the service was last told
	logger  *slog.Logger

	lease   *lease.Lease
	writer  *events.Writer
	leading bool
	surveys chan func()
	// stopping ends as soon as the process is told to stop, before the context of its work does.
	stopping context.Context

	stall stall
}

func (s *Shell) serveTerm(stopping context.Context) error {
	ctx, cancel := retry.WithGrace(stopping, shutdownGrace)
	defer cancel()
	kind := snapshot.Kind{Name: string(s.Name)}
	service, from := snapshot.Load(stopping, s.Snapshots, kind, func() (Service, snapshot.State) {
		service := s.New()
		return service, service.Folded()
	})
	snapshots := s.Snapshots.Keep(ctx, kind, func() snapshot.State { return s.New().Folded() })
	t := &term{
		Shell: s, service: service, feed: Feed(ctx, s.Log, from.Position), read: from.Mark, stopping: stopping,
		clock: clock.NewLogTime(s.Clock, from.Latest), logger: s.Logger.With("service", s.Name),
	}
	if err := t.standBy(stopping); err != nil {
		return err
	}
	defer t.lease.Release()
	if s.Leases != nil {
		snapshots.HoldBack()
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
		case d := <-t.feed:
			if err := t.fold(d); err != nil {
				if cancel(); <-acquired == nil {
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
	if t.writer, err = t.Log.Lead(ctx, string(t.Name), t.now(), t.read); err != nil {
		return notWritten(err)
	}
	if err := t.foldThrough(ctx, t.writer.Last()); err != nil {
		return err
	}
	t.leading = true
	if leader, ok := t.service.(Leader); ok {
		leader.Lead(t.now())
	}
	t.jumped = 0
	t.Health.Set(health.Leader)
	if t.Leases != nil {
		t.Logger.Info("this process leads", "service", t.Name, "epoch", t.writer.Epoch())
	}
	return nil
}

func (t *term) foldThrough(ctx context.Context, position events.Position) error {
	for t.read.Position < position {
		select {
		case d := <-t.feed:
			if err := t.fold(d); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *term) fold(d Delivery) error {
	own := d.Entry.Commit.GetWriter() == string(t.Name)
	if own && t.writer != nil && d.Entry.Commit.GetEpoch() > t.writer.Epoch() {
		return ErrSuperseded
	}
	// A leader applied its own events as it decided them.
	if d.Err != nil || !own || !t.leading {
		if err := d.Fold(t.service); err != nil {
			return err
		}
	}
	if t.leading && !own {
		t.checkDate(d)
	}
	t.read = d.Entry.Mark
	t.clock.Fold(d.Commit.Time)
	t.Health.Reach(uint64(t.read.Position))
	return nil
}

// checkDate names the writer whose clock is wrong.
func (t *term) checkDate(d Delivery) {
	if ahead := d.Commit.Time.Sub(t.now()); ahead > clock.Tolerance {
		t.logger.Warn("clock skew: a commit is dated in the future; correct the clock of the machine that wrote it",
			"writer", d.Entry.Commit.GetWriter(), "ahead", ahead.Round(time.Second))
	}
}

func (t *term) now() time.Time { return t.readClock().Now }

func (t *term) readClock() clock.Reading {
	r := t.clock.Read()
	t.jumped = max(0, t.jumped+r.Jump)
	return r
}

// leastJump is well within the margin that placement leaves at the end of a lease.
const leastJump = time.Second

// tellTime returns the time of a step, once the service knows what it must about it.
func (t *term) tellTime() time.Time {
	r := t.readClock()
	if watcher, ok := t.service.(TrustWatcher); ok {
		watcher.SetTrustedTime(r.Trusted)
	}
	if watcher, ok := t.service.(JumpWatcher); ok && t.jumped >= leastJump {
		watcher.ClockJumped(r.Now, t.jumped)
		t.jumped = 0
	}
	return r.Now
}

var errNotWritten = errors.New("the log cannot be written")

func notWritten(err error) error {
	if err == nil || errors.Is(err, events.ErrFenced) {
		return err
	}
	return fmt.Errorf("%w: %w", errNotWritten, err)
}
