// Package queue calls a reconcile function for each key that is added, and retries the call if it fails.
package queue

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
)

// A Queue never works on one key twice at once. A key that is added while it waits is handled once.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

// New returns an empty queue, which lasts until the context ends.
func New[K comparable](ctx context.Context) Queue[K] {
	delays := workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, 10*time.Second)
	q := Queue[K]{workqueue.NewTypedRateLimitingQueue(delays)}
	context.AfterFunc(ctx, q.ShutDown)
	return q
}

// A Crew is what works on the queues of one term of leadership.
type Crew struct {
	sync.WaitGroup
	// Lease holds the workers back while another process could be the leader.
	Lease  *lease.Lease
	Logger *slog.Logger
}

// Start has some workers take keys from the queue until it ends.
func (q Queue[K]) Start(ctx context.Context, crew *Crew, workers int, reconcile func(context.Context, K) error) {
	for range workers {
		crew.Go(func() {
			for key, ended := q.Get(); !ended && crew.Lease.Await(ctx) == nil && ctx.Err() == nil; key, ended = q.Get() {
				if err := reconcile(ctx, key); err == nil {
					q.Forget(key)
				} else if ctx.Err() == nil {
					q.retry(crew.Logger, key, err)
				}
				q.Done(key)
			}
		})
	}
}

// retry warns only of a failure that has lasted, and only once.
func (q Queue[K]) retry(logger *slog.Logger, key K, err error) {
	const lasting = 5
	if q.NumRequeues(key) == lasting {
		logger.Warn("the bridge keeps failing at something, and will go on trying", "at", key, "error", err)
	} else {
		logger.Debug("the bridge will try again", "at", key, "error", err)
	}
	q.AddRateLimited(key)
}
