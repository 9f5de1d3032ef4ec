package courier

import (
	"context"
	"slices"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// CountUntried returns how many events after a destination's cursor are meant for it. With an error, it returns how
// many it had found.
func CountUntried(ctx context.Context, log *events.Log, to event.DestinationSet, cursor event.Place) (uint64, error) {
	var count uint64
	for entry, err := range log.Read(ctx, resumeAfter(to, cursor)) {
		if err != nil {
			return count, err
		}
		for i, encoded := range entry.Commit.GetEvents() {
			e, err := codec.DecodeEvent(encoded)
			if err != nil {
				return count, err
			}
			if p := wrap(entry, i, e); p.Compare(cursor) > 0 && p.wantedBy(to) {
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
