// Package retry configures cenkalti/backoff with the delays that Ebb uses everywhere.
package retry

import (
	"context"
	"math/rand/v2"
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

// delays roughly double with each failure.
type delays struct{ backoff.ExponentialBackOff }

func usualDelays() *delays {
	return &delays{backoff.ExponentialBackOff{
		InitialInterval: shortest, Multiplier: 2, MaxInterval: time.Duration(float64(longest) / (1 + jitter)),
	}}
}

// NextBackOff takes its jitter from the time. The library's own cannot be seeded, so a simulation
// could not be repeated.
func (d *delays) NextBackOff() time.Duration {
	random := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)).Float64()
	return time.Duration(float64(d.ExponentialBackOff.NextBackOff()) * (1 + jitter*(2*random-1)))
}

// While repeats an operation for as long as it fails with an error that is worth retrying, or until the context
// ends. It returns the operation's last error. The options replace the usual delays, or limit the tries.
func While(
	ctx context.Context, retryable func(error) bool, operation func() error, options ...backoff.RetryOption,
) error {
	usual := []backoff.RetryOption{backoff.WithBackOff(usualDelays()), backoff.WithMaxElapsedTime(0)}
	var last error // the library would return the context's error in its place
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		last = operation()
		if last != nil && (ctx.Err() != nil || !retryable(last)) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, append(usual, options...)...)
	return last
}

// A Backoff gives the usual delays to a loop that cannot use While, such as one that keeps a connection open.
// The zero Backoff is ready to use.
type Backoff struct {
	delays *delays
	last   time.Time
}

// Next returns how long to wait after one more failure.
func (b *Backoff) Next() time.Duration { return b.NextAt(time.Now()) }

// NextAt is Next for a caller with a clock of its own.
func (b *Backoff) NextAt(now time.Time) time.Duration {
	if b.delays == nil || now.Sub(b.last) > calm {
		b.Reset()
	}
	b.last = now
	return b.delays.NextBackOff()
}

// Reset forgets the failures so far.
func (b *Backoff) Reset() { b.delays = usualDelays() }

// Wait sleeps after one more failure, or until the context ends.
func (b *Backoff) Wait(ctx context.Context) { Sleep(ctx, b.Next()) }

// Sleep waits for a time, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
