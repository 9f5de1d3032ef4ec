package cli

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// newBackoff returns the delays between tries to reach the cluster. The jitter keeps clients that fail together
// from retrying together.
func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
}

// sleep waits for a time, or until the context ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
