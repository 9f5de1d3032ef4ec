// Package shell runs a core, which does no I/O itself, as a service. The shell first applies the events in the log to
// the core. Once it holds the service's lease, it passes commands and the time to the core, and commits the events that
// the core decides. It replies to a command only after that commit is on disk.
//
// The shell reaches the outside world through the interfaces of package port, so it runs the same way on NATS and in
// memory.
package shell

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// A Service is a core with its wiring. The shell calls it from one goroutine.
type Service interface {
	snapshot.State
	// Due returns when it next wants waking, or the zero time.
	Due() time.Time
	// Wake returns the events decided since the last call, already applied. The service has
	// folded the log up to the position. After an error it must have decided nothing, and is
	// woken again later.
	Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error)
}

// A Handler is a Service that takes commands. It is woken after each batch of them.
type Handler interface {
	Handle(now time.Time, command *busv1.Command) *busv1.Reply
}

// An Annotator is a Handler with more to say in a batch's replies once it has been woken for them.
type Annotator interface {
	Annotate(now time.Time, replies []*busv1.Reply)
}

// A Leader is a Service that wants to know when it takes over.
type Leader interface {
	Lead(now time.Time)
}

// A Resigner is a Service with something to decide when its process stops cleanly while it leads.
type Resigner interface {
	Resign(now time.Time)
}

// A JumpWatcher is a Service that must know when the time has moved on by more than has really passed.
type JumpWatcher interface {
	ClockJumped(now time.Time, by time.Duration)
}

// A TrustWatcher is a Service that must know the trusted time, of which the log's may be ahead.
type TrustWatcher interface {
	SetTrustedTime(time.Time)
}

// A Taker is a Handler that can hand over what its commands decided without being woken.
type Taker interface {
	Take() []event.Event
}

// ErrSuperseded means that another process has taken over as the service.
var ErrSuperseded = errors.New("another process has taken over")

// Shell runs one service.
type Shell struct {
	Name bus.Service
	// New returns the service as of an empty log. It may be called from any goroutine.
	New func() Service
	// Companion, if there is one, runs while this process leads. On a clean shutdown the service
	// outlasts it, to take its last commands.
	Companion func(context.Context) error

	Log   port.Log
	Bus   port.Bus
	Clock port.Clock
	// Leases is nil if no other process can run the service.
	Leases *lease.Registry
	// Snapshots is nil to fold the whole log in each term.
	Snapshots *snapshot.Store
	// Guard is nil to trust the log as it is.
	Guard *integrity.Guard
	// TrustedTime dates the commits. It is nil to go by Clock alone.
	TrustedTime *clock.Source
	Health      *health.Part
	Logger      *slog.Logger

	quarantine quarantine
}

// Run stands by, and leads whenever it has the lease, until the context ends or the log cannot be
// folded. After any other failure, memory may be ahead of the log, so it is folded afresh.
func (s *Shell) Run(ctx context.Context) error {
	if s.TrustedTime == nil {
		s.TrustedTime = clock.NewSource(s.Clock)
	}
	s.quarantine = quarantine{clock: s.Clock}
	var backoff retry.Backoff
	for {
		err := s.serveTerm(ctx)
		switch {
		case ctx.Err() != nil:
			s.Health.Set(health.Stopping)
			return nil
		case errors.Is(err, event.ErrPanic): // the other services of this process can go on
			s.Health.Set(health.Starting)
			s.quarantine.report(s, err)
		case follow.Unfoldable(err), errors.Is(err, ErrSuperseded) && s.Leases == nil:
			return fmt.Errorf("%s: %w", s.Name, err)
		default:
			s.Health.Set(health.Starting)
			s.Logger.Warn("starting afresh from the log", "service", s.Name, "error", err)
			if errors.Is(err, errNotWritten) {
				_ = s.Bus.Publish(bus.WriteFailed, nil) // it is sent again at the next failure
			}
		}
		clock.Sleep(ctx, s.Clock, backoff.NextAt(s.Clock.Monotonic()))
	}
}
