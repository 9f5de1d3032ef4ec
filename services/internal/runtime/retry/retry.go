// Package retry paces loops that try again for as long as it takes.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	shortest = 50 * time.Millisecond
	longest  = 3 * time.Second
	// Each delay varies by this fraction either way, so that clients that fail together do not retry together.
	jitter = 0.5
	// After a pause this long between failures, the next is taken for a new one.
	calm = time.Minute
)

// A Backoff roughly doubles its delay with each failure. The zero Backoff is ready to use.
type Backoff struct {
	delays backoff.ExponentialBackOff
	last   time.Time
}

// Next returns how long to wait after one more failure.
func (b *Backoff) Next() time.Duration {
	if time.Since(b.last) > calm {
		b.Reset()
	}
	b.last = time.Now()
	return b.delays.NextBackOff()
}

// Reset forgets the failures so far.
func (b *Backoff) Reset() {
	b.delays = backoff.ExponentialBackOff{
		InitialInterval: shortest, Multiplier: 2, RandomizationFactor: jitter,
		MaxInterval: time.Duration(float64(longest) / (1 + jitter)),
	}
}

// Wait sleeps after one more failure, or until the context ends.
func (b *Backoff) Wait(ctx context.Context) { Sleep(ctx, b.Next()) }

// Sleep waits for a time, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// WithGrace returns a context that ends a while after its parent, so that work under way can finish.
func WithGrace(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		Sleep(ctx, grace)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
