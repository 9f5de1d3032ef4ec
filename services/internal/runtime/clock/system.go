package clock

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// System is this machine's clock.
var System port.Clock = system{}

type system struct{}

func (system) Wall() time.Time                        { return time.Now().Round(0) }
func (system) Monotonic() time.Time                   { return time.Now() }
func (system) SinceBoot() time.Duration               { return bootclock.Now() }
func (system) After(d time.Duration) <-chan time.Time { return time.After(d) }

func (system) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// Sleep waits for a time on a clock, or until the context ends.
func Sleep(ctx context.Context, c port.Clock, d time.Duration) {
	select {
	case <-c.After(d):
	case <-ctx.Done():
	}
}
