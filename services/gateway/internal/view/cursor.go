package view

import (
	"context"
	"sync"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A Cursor is how far the view has folded the log. Every part of the view embeds the same Cursor, whose lock guards
// them all, so a reader never sees half of a commit.
type Cursor struct {
	log port.LogReader

	mu       sync.RWMutex
	position uint64
	mark     events.Mark   // zero until a commit has been folded since the snapshot
	advanced chan struct{} // closed, and replaced, at each commit
}

// Position returns how far the log has been folded, and a channel that closes when that changes.
func (v *Cursor) Position() (uint64, <-chan struct{}) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.position, v.advanced
}

// Reach returns once the log has been folded up to a position.
func (v *Cursor) Reach(ctx context.Context, wanted uint64) error {
	for position, advanced := v.Position(); position < wanted; position, advanced = v.Position() {
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Sync returns once the log has been folded as it stands now, so that a read that follows a
// write sees it, through whichever gateway either went.
func (v *Cursor) Sync(ctx context.Context) error {
	head, err := v.log.Head(ctx)
	if err != nil {
		return err
	}
	return v.Reach(ctx, uint64(head))
}

// watchers has a channel for each key that a reader waits on. It needs the cursor's write lock.
type watchers[K comparable] map[K]chan struct{}

// watch returns a channel that the next wake of the key closes.
func (w watchers[K]) watch(key K) <-chan struct{} {
	if w[key] == nil {
		w[key] = make(chan struct{})
	}
	return w[key]
}

func (w watchers[K]) wake(key K) {
	if w[key] != nil {
		close(w[key])
		delete(w, key)
	}
}
