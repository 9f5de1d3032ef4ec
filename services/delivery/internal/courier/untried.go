package courier

import (
	"context"
	"slices"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// CountUntried returns how many events after a destination's cursor are meant for it. With an error, it returns how
// many it had found.
func CountUntried(
	ctx context.Context, log port.LogReader, to event.DestinationSet, cursor event.Place,
) (uint64, error) {
	head, err := log.Head(ctx)
	after := resumeAfter(to, cursor)
	if err != nil || head <= after {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	feed := follow.Open(ctx, log, after)
	var count uint64
	for range head - after {
		next := feed.Next(ctx)
		if next.Err != nil {
			return count, next.Err
		}
		for i, e := range next.Commit.Events {
			if p := wrap(next.Entry, i, e); p.Compare(cursor) > 0 && p.wantedBy(to) {
				count++
			}
		}
	}
	return count, nil
}

// resumeAfter returns the position after which the log may have new events for a destination.
func resumeAfter(to event.DestinationSet, cursor event.Place) events.Position {
	after := slices.Min(codec.Each(to.Subscriptions, func(s event.Subscription) uint64 { return s.After }))
	return events.Position(max(after+1, cursor.Position) - 1)
}
