// Package follow reads the event log as it grows. Every part of Ebb follows the log through this package.
//
// A Feed decodes commits ahead of its reader, and ends at the first error. A Follower gives its reader a new Feed after
// each lost connection, for as long as the reader runs.
package follow

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// A Follower takes one reader through the log.
type Follower struct {
	Log   port.LogReader
	Clock port.Clock

	// Resume returns the position that the reader has reached. It is called at the start, and after each failure.
	Resume func(context.Context) (events.Position, error)
	// Step takes as many commits from the feed as the reader wants. It is called again until it fails.
	Step func(context.Context, Feed) error
	// Failed is told of each failure that the follower will retry.
	Failed func(error)
	// RetryAlways retries even when the log cannot be folded, for a reader that must never stop its process.
	RetryAlways bool
}

// Run follows the log until the context ends, when it returns nil, or until the log cannot be folded.
func (f Follower) Run(ctx context.Context) error {
	var backoff retry.Backoff
	for {
		err := f.readFeed(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case Unfoldable(err) && !f.RetryAlways:
			return err
		}
		f.Failed(err)
		clock.Sleep(ctx, f.Clock, backoff.NextAt(f.Clock.Monotonic()))
	}
}

func (f Follower) readFeed(ctx context.Context) error {
	after, err := f.Resume(ctx)
	if err != nil {
		return err
	}
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	feed := Open(reading, f.Log, after)
	for err == nil {
		err = f.Step(ctx, feed)
	}
	return err
}

// feedBuffer is how many commits are read and decoded ahead of their reader.
const feedBuffer = 64

// A Feed yields the commits of the log in order. The channel is never closed.
type Feed <-chan Record

// Open starts a feed after a position. The feed runs until the context ends.
func Open(ctx context.Context, log port.LogReader, after events.Position) Feed {
	feed := make(chan Record, feedBuffer)
	go func() {
		at := after
		for data, err := range log.FollowStored(ctx, after) {
			at++
			record := Record{Err: err}
			if err == nil {
				record = recent.decode(at, data)
			}
			select {
			case feed <- record:
			case <-ctx.Done():
				return
			}
			if record.Err != nil {
				return
			}
		}
	}()
	return feed
}

// Next waits for the next record. If the context ends first, the record holds the context's error.
func (f Feed) Next(ctx context.Context) Record {
	select {
	case record := <-f:
		return record
	case <-ctx.Done():
		return Record{Err: ctx.Err()}
	}
}

// A Record is one commit, as stored and as decoded, or else the error that ends a feed.
// The feeds of one process share a record's contents, so a reader must not change them.
type Record struct {
	Entry  events.Entry
	Commit event.Commit
	Err    error
}

var errInconsistent = errors.New("the log is inconsistent")

// Fold applies the record's events to some state, or returns the record's error.
func (r Record) Fold(into event.Folder) error {
	if r.Err != nil {
		return r.Err
	}
	if err := event.ApplyAll(into, r.Commit.Time, r.Commit.Events); err != nil {
		return fmt.Errorf("%w at commit %d: %w", errInconsistent, r.Commit.Position, err)
	}
	return nil
}

// Unfoldable reports whether an error lies in the log itself, so that trying again cannot help.
func Unfoldable(err error) bool {
	return integrity.IsDamage(err) || errors.Is(err, errInconsistent) || errors.Is(err, events.ErrNewerFormat)
}
