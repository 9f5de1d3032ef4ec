package shell

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// feedBuffer is how many commits are read and decoded ahead of their reader.
const feedBuffer = 64

// A Delivery is the next commit of the log in both its forms, or the error that ends a feed.
// The feeds of one process share its contents, so a reader must not change them.
type Delivery struct {
	Entry  events.Entry
	Commit event.Commit
	Err    error
}

// Feed follows the log after a position until the context ends. The channel is never closed.
func Feed(ctx context.Context, log *events.Log, after events.Position) <-chan Delivery {
	feed := make(chan Delivery, feedBuffer)
	go func() {
		at := after
		for data, err := range log.FollowStored(ctx, after) {
			d := Delivery{Err: err}
			if at++; err == nil {
				d = recent.decode(at, data)
			}
			select {
			case feed <- d:
			case <-ctx.Done():
				return
			}
			if d.Err != nil {
				return
			}
		}
	}()
	return feed
}

var errInconsistent = errors.New("the log is inconsistent")

// Fold applies a delivery to some state.
func (d Delivery) Fold(into event.Folder) error {
	if d.Err != nil {
		return d.Err
	}
	if err := event.ApplyAll(into, d.Commit.Time, d.Commit.Events); err != nil {
		return fmt.Errorf("%w at commit %d: %w", errInconsistent, d.Commit.Position, err)
	}
	return nil
}

// Unfoldable reports whether an error lies in the log itself, so that trying again cannot help.
func Unfoldable(err error) bool {
	return integrity.IsDamage(err) || errors.Is(err, errInconsistent) || errors.Is(err, events.ErrNewerFormat)
}
