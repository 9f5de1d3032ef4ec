// Package clock gives the agent and its supervisors the real time, and ways to wait.
package clock

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// Now reads the machine's boot clock and its wall clock.
func Now() core.Now {
	return core.Now{Boot: core.Instant(bootclock.Now()), Wall: time.Now(), BootID: bootclock.BootID()}
}

// Sleep waits for a time, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// NewBackoff returns delays that double from 50 milliseconds to at most 3 seconds, with jitter.
func NewBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: 2 * time.Second,
	}
}

// KeepRunning calls run again whenever it returns, until the context ends. It backs off between calls, and starts
// afresh after a call that has lasted a minute.
func KeepRunning(ctx context.Context, run func()) {
	for delays := NewBackoff(); ctx.Err() == nil; Sleep(ctx, delays.NextBackOff()) {
		began := time.Now()
		run()
		if time.Since(began) > time.Minute {
			delays.Reset()
		}
	}
}
