package follow_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A flakyLog yields one commit to each feed, and then an error.
type flakyLog struct {
	port.Log
	err error
}

func (l flakyLog) FollowStored(ctx context.Context, after events.Position) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for data, err := range l.Log.FollowStored(ctx, after) {
			if yield(data, err) {
				yield(nil, l.err)
			}
			return
		}
	}
}

func TestAFollowerResumesUnlessTheLogCannotBeFolded(t *testing.T) {
	for name, c := range map[string]struct {
		failure, wantErr error
		retryAlways      bool
		wantRead         []events.Position
	}{
		"a lost connection": {failure: errors.New("disconnected"), wantRead: []events.Position{1, 2, 3}},
		"a newer format": {
			failure: events.ErrNewerFormat, wantErr: events.ErrNewerFormat, wantRead: []events.Position{1},
		},
		"told to keep going": {failure: events.ErrNewerFormat, retryAlways: true, wantRead: []events.Position{1, 2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				log := memory.NewLog()
				for range 3 {
					if _, err := log.Lead(ctx, "placement", time.Now(), events.Mark{}); err != nil {
						t.Fatal(err)
					}
				}
				var read []events.Position
				failures := 0
				err := follow.Follower{
					Log: flakyLog{log, c.failure}, Clock: clock.System, RetryAlways: c.retryAlways,
					Resume: func(context.Context) (events.Position, error) { return events.Position(len(read)), nil },
					Step: func(ctx context.Context, feed follow.Feed) error {
						record := feed.Next(ctx)
						if record.Err == nil {
							read = append(read, record.Entry.Position)
						}
						return record.Err
					},
					Failed: func(error) { failures++ },
				}.Run(ctx)
				if !errors.Is(err, c.wantErr) || !slices.Equal(read, c.wantRead) ||
					(failures > 0) != (c.wantErr == nil) {
					t.Errorf("it read %v, reported %d failures and ended with %v", read, failures, err)
				}
			})
		})
	}
}

type panicking struct{}

func (panicking) Apply(time.Time, event.Event) error { panic("a bug") }

func TestAPanicWhileFoldingIsAnError(t *testing.T) {
	record := follow.Record{Commit: event.Commit{Position: 7, Events: []event.Event{event.JobRequeued{Job: 1}}}}
	if err := record.Fold(panicking{}); !errors.Is(err, event.ErrPanic) || !strings.Contains(err.Error(), "commit 7") {
		t.Errorf("got %v", err)
	}
}
