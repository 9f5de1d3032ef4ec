package events

import (
	"context"
	"iter"
)

// Follow yields every commit after a position, in order, and waits for more.
// It ends with an error: the context's, unless something else goes wrong first.
func (l *Log) Follow(ctx context.Context, after Position) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		at := after
		for data, err := range l.FollowStored(ctx, after) {
			var entry Entry
			at++
			if err == nil {
				entry, err = Decode(at, data)
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// FollowStored is Follow for a reader that calls Decode itself. It skips no position.
func (l *Log) FollowStored(ctx context.Context, after Position) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		commits := &cursor{log: l, next: after + 1}
		defer commits.close()
		for {
			data, err := commits.read(ctx)
			if ctx.Err() != nil {
				data, err = nil, ctx.Err()
			}
			if !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// Read yields the commits after a position, up to the head as it stands when reading begins.
func (l *Log) Read(ctx context.Context, after Position) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		head, err := l.Head(ctx)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		if head <= after {
			return
		}
		for entry, err := range l.Follow(ctx, after) {
			if !yield(entry, err) || entry.Position == head {
				return
			}
		}
	}
}
