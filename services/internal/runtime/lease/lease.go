package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// ErrLost means that another process has taken the lease.
var ErrLost = errors.New("another process has taken the lease")

// A Lease is renewed in the background until it is released or lost. The zero Lease is held for good.
type Lease struct {
	registry *Registry
	name     string
	revision port.Revision
	until    atomic.Pointer[time.Time]

	lost  chan struct{}
	stop  context.CancelFunc
	ended chan struct{}
}

// Held reports whether no other process can have the lease now. One that has lapsed, because this
// process was paused or cut off, is held again if it is renewed before another takes it.
func (l *Lease) Held() bool {
	return l.registry == nil || l.registry.clock.Monotonic().Before(*l.until.Load())
}

// Lost returns a channel that closes once another process is known to have taken the lease.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Await returns nil once the lease is held, or else why it never will be.
func (l *Lease) Await(ctx context.Context) error {
	for !l.Held() {
		select {
		case <-l.registry.clock.After(l.registry.duration / looks):
		case <-l.lost:
			return ErrLost
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Release lets a standby take over without waiting.
func (l *Lease) Release() {
	if l.registry == nil {
		return
	}
	l.stop()
	<-l.ended
}

func (l *Lease) keep() {
	ctx, stop := context.WithCancel(context.Background())
	l.lost, l.stop, l.ended = make(chan struct{}), stop, make(chan struct{})
	go func() {
		defer close(l.ended)
		for {
			clock.Sleep(ctx, l.registry.clock, l.registry.duration/renewals)
			if ctx.Err() != nil {
				l.giveUp()
				return
			}
			// A renewal is not cut short, since giving up needs the revision that it leaves.
			if errors.Is(l.renew(context.WithoutCancel(ctx)), ErrLost) {
				l.until.Store(&time.Time{})
				close(l.lost)
				return
			}
		}
	}()
}

func (l *Lease) renew(ctx context.Context) error {
	refused := l.write(ctx)
	if !errors.Is(refused, port.ErrStaleRevision) {
		return refused
	}
	ctx, cancel := l.registry.clock.WithTimeout(ctx, l.registry.duration/3)
	defer cancel()
	switch record, err := l.registry.store.Get(ctx, l.name); {
	case err == nil && record.Revision == 0:
		return ErrLost
	case err != nil || record.Revision <= l.revision:
		return refused
	case !l.registry.wrote(record):
		return ErrLost
	default: // a renewal landed, and its answer was lost
		l.revision = record.Revision
		return l.write(ctx)
	}
}

func (l *Lease) write(ctx context.Context) error {
	r := l.registry
	ctx, cancel := r.clock.WithTimeout(ctx, r.duration/3)
	defer cancel()
	until := r.clock.Monotonic().Add(r.duration)
	revision, err := r.store.Swap(ctx, l.name, l.revision, r.claim)
	if err == nil {
		l.revision = revision
		l.until.Store(&until)
	}
	return err
}

func (l *Lease) giveUp() {
	l.until.Store(&time.Time{})
	ctx, cancel := l.registry.clock.WithTimeout(context.Background(), l.registry.duration/3)
	defer cancel()
	_, _ = l.registry.store.Swap(ctx, l.name, l.revision, nil) // failing that, it runs out
}
