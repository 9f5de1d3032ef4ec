// Package commit collects the events that the placement service's components produce, until they are committed
// together.
package commit

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// maxWeight is how many events and slots are decided before the rest is left for the next commit. The
// decision that passes it is still made whole, and the sum stays well under the log's limit.
const maxWeight = 10_000

// A Builder is what all of placement's parts share: the time, the cluster's state, and the next commit.
type Builder struct {
	Now   time.Time
	State *cluster.State
	// Fold applies an event to the state and to every part, as a replay of the log does.
	Fold func(time.Time, event.Event) error

	decided []event.Event
	weight  int
}

// Emit adds an event to the commit, and applies it at once.
func (b *Builder) Emit(e event.Event) {
	if err := b.Fold(b.Now, e); err != nil {
		panic(fmt.Sprintf("placement decided what it cannot fold: %v", err))
	}
	b.decided = append(b.decided, e)
	b.weight++
}

// AddWeight counts the slots or nodes that a large event lists.
func (b *Builder) AddWeight(items int) { b.weight += items }

// CommitFull reports whether whatever can wait must wait for the next commit.
func (b *Builder) CommitFull() bool { return b.weight >= maxWeight }

// HasRoomForArray reports whether the commit can still take an event for each job of an array.
func (b *Builder) HasRoomForArray(jobs int) bool {
	return b.weight+jobs <= maxWeight+work.MaxArrayJobs/2
}

// Take returns the events decided since it was last called.
func (b *Builder) Take() []event.Event {
	decided := b.decided
	b.decided, b.weight = nil, 0
	return decided
}

// Reached reports whether a deadline has come. The zero time never does.
func (b *Builder) Reached(deadline time.Time) bool {
	return !deadline.IsZero() && !b.Now.Before(deadline)
}

// CheckReason refuses a user's reason that is too long to keep in the log.
func CheckReason(reason string) error {
	const maxReason = 1024
	if len(reason) > maxReason {
		return refusal.Invalid.Errorf("reason has %d bytes, expected at most %d", len(reason), maxReason)
	}
	return nil
}
