package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

// ErrLost means that another process has taken the lease.
var ErrLost = errors.New("another process has taken the lease")

// A Lease is renewed in the background until it is released or lost. The zero Lease is held for good.
type Lease struct {
	registry *Registry
	name     string
	revision uint64
	until    atomic.Pointer[time.Time]

	lost  chan struct{}
	stop  context.CancelFunc
	ended chan struct{}
}

// Held reports whether no other process can have the lease now. One that has lapsed, because this
// process was paused or cut off, is held again if it is renewed before another takes it.
func (l *Lease) Held() bool { return l.registry == nil || time.Now().Before(*l.until.Load()) }

// Lost returns a channel that closes once another process is known to have taken the lease.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Await returns nil once the lease is held, or else why it never will be.
func (l *Lease) Await(ctx context.Context) error {
	for !l.Held() {
		select {
		case <-time.After(l.registry.duration / looks):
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
			retry.Sleep(ctx, l.registry.duration/renewals)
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
	if !errors.Is(refused, jetstream.ErrKeyRevisionMismatch) {
		return refused
	}
	ctx, cancel := context.WithTimeout(ctx, l.registry.duration/3)
	defer cancel()
	switch entry, err := l.registry.kv.Get(ctx, l.name); {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return ErrLost
	case err != nil || entry.Revision() <= l.revision:
		return refused
	case !l.registry.wrote(entry):
		return ErrLost
	default: // a renewal landed, and its answer was lost
		l.revision = entry.Revision()
		return l.write(ctx)
	}
}

func (l *Lease) write(ctx context.Context) (err error) {
	r := l.registry
	ctx, cancel := context.WithTimeout(ctx, r.duration/3)
	defer cancel()
	until := time.Now().Add(r.duration)
	var revision uint64
	if l.revision == 0 {
		revision, err = r.kv.Create(ctx, l.name, r.claim)
	} else {
		revision, err = r.kv.Update(ctx, l.name, r.claim, l.revision)
	}
	if err == nil {
		l.revision = revision
		l.until.Store(&until)
	}
	return err
}

func (l *Lease) giveUp() {
	l.until.Store(&time.Time{})
	ctx, cancel := context.WithTimeout(context.Background(), l.registry.duration/3)
	defer cancel()
	_, _ = l.registry.kv.Update(ctx, l.name, nil, l.revision) // failing that, it runs out
}
