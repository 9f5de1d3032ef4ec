// Package clock gives the control plane a time that a single wrong clock cannot move forward.
//
// A process reads its machine's clock once, and then counts elapsed time, so setting the clock while Ebb runs has no
// effect. The process also asks NATS for the time. If the two clocks disagree, it uses the earlier time, because a slow
// clock cannot make anything expire too soon.
package clock

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// Tolerance is how far clocks may differ before one of them counts as wrong.
const Tolerance = 2 * time.Second

const (
	compareEvery = 30 * time.Second
	// longestQuiet is how long a running cluster's log may go without a commit.
	longestQuiet = time.Hour
)

var skewGauge = observe.NewGauge[observe.Only]("ebb.clock.skew", observe.Seconds,
	"How far the machine's clock is from that of NATS, or from the time that has really passed.")

// A Source is a process's trusted time. It is safe for concurrent use.
type Source struct {
	machine port.Clock

	mu sync.Mutex
	// The times at which the machine started, by the machine's clock and by that of NATS.
	own, server time.Time
	skew        time.Duration
}

// NewSource returns a source that reads a machine's clock.
func NewSource(machine port.Clock) *Source { return &Source{machine: machine} }

// Now returns the trusted time. A clock that is before the latest time in the log is known to be
// slow, and the other is believed instead, unless that is even further from the log.
func (s *Source) Now(latest time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	elapsed := s.machine.SinceBoot()
	own := s.origin().Add(elapsed)
	if s.server.IsZero() || s.server.Sub(s.own).Abs() <= Tolerance {
		return own
	}
	server := s.server.Add(elapsed)
	earlier, later := unit.Earlier(own, server), unit.Later(own, server)
	if slow := latest.Sub(earlier); slow <= Tolerance || later.Sub(latest) > max(slow, longestQuiet) {
		return earlier
	}
	return later
}

func (s *Source) origin() time.Time {
	if s.own.IsZero() {
		s.own = s.machine.Wall().UTC().Round(0).Add(-s.machine.SinceBoot())
	}
	return s.own
}

// Compare reads the server's clock, and reports any clock that is wrong. Only the first reading
// counts towards the trusted time, so that a server whose clock jumps later changes nothing.
func (s *Source) Compare(
	ctx context.Context, serverTime func(context.Context) (time.Time, error), logger *slog.Logger,
) error {
	asked := s.machine.SinceBoot()
	theirs, err := serverTime(ctx)
	if err != nil {
		return err
	}
	wall, answered := s.machine.Wall(), s.machine.SinceBoot()
	if answered-asked > Tolerance/2 {
		return fmt.Errorf("read the clock of NATS: %w", context.DeadlineExceeded)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server.IsZero() {
		s.server = theirs.UTC().Add(-answered)
	}
	stepped, apart := wall.Sub(s.origin().Add(answered)), wall.Sub(theirs)
	wasWrong := s.skew > Tolerance
	s.skew = max(stepped.Abs(), apart.Abs())
	switch {
	case wasWrong && s.skew <= Tolerance:
		logger.Info("the clocks agree again")
	case !wasWrong && stepped.Abs() > Tolerance:
		logger.Warn(
			"this machine's clock has been set since Ebb started, and Ebb does not follow it; if it is right now, restart Ebb",
			"moved", stepped.Round(time.Second))
	case !wasWrong && apart.Abs() > Tolerance:
		logger.Warn(
			"this machine's clock differs from that of NATS, and Ebb goes by the earlier; correct the wrong one, then restart Ebb",
			"ahead", apart.Round(time.Second))
	}
	return nil
}

// Watch compares the clocks until the context ends.
func (s *Source) Watch(ctx context.Context, serverTime func(context.Context) (time.Time, error), logger *slog.Logger) {
	defer observe.Watch(func(_ context.Context, r observe.Readings) {
		s.mu.Lock()
		defer s.mu.Unlock()
		skewGauge.Set(r, observe.Only{}, s.skew.Seconds())
	})()
	for Sleep(ctx, s.machine, compareEvery); ctx.Err() == nil; Sleep(ctx, s.machine, compareEvery) {
		_ = s.Compare(ctx, serverTime, logger) // other parts report that NATS is out of reach
	}
}
