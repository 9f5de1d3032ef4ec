package shell

import (
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

const (
	// After a panic, commands are decided one at a time for this long, to find the one that causes it.
	isolation = time.Minute
	// After a panic that no command caused, the service is not woken for this long.
	rest = 10 * time.Second
)

// A quarantine keeps a service working around a bug that makes it panic. Nothing that a panic
// interrupts is committed, but the cause is still there after a restart, and for the standby.
type quarantine struct {
	clock                   port.Clock
	isolateUntil, restUntil time.Time
	reported                string
}

// isolating reports whether each command gets a step of its own.
func (q *quarantine) isolating() bool { return q.clock.Monotonic().Before(q.isolateUntil) }

// resting returns how much longer the service decides commands alone. Meanwhile nodes keep their
// leases, and an operator can cancel the job or change the config that brings the panic about.
func (q *quarantine) resting() time.Duration { return max(0, q.restUntil.Sub(q.clock.Monotonic())) }

// notePanic takes in a panic in a step with so many commands, and returns the answer to each.
func (q *quarantine) notePanic(name bus.Service, commands int) error {
	q.isolateUntil = q.clock.Monotonic().Add(isolation)
	switch commands {
	case 0:
		q.restUntil = q.clock.Monotonic().Add(rest)
	case 1:
		return status.Errorf(codes.Internal,
			"%s met a bug in Ebb, and did not carry out the request; its log has the details", name)
	}
	return status.Errorf(codes.Unavailable, "%s is starting afresh, and did not carry out the request", name)
}

// report logs each panic once, however often it repeats.
func (q *quarantine) report(s *Shell, err error) {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	if cause != q.reported {
		q.reported = cause
		s.Logger.Error("nothing was committed, and the service starts afresh from the log", "service", s.Name,
			"error", err)
	}
}
