// Package port declares the four interfaces that the runtime needs from the outside world: the Log, the Bus, the Leases
// and a Clock.
//
// Package nats implements the first three for production, where the Clock is clock.System. Package memory implements
// all four inside one process. This package's tests check both implementations against the same contract.
package port

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A LogReader reads the event log. It is safe for concurrent use.
type LogReader interface {
	// Head returns the position of the newest commit.
	Head(ctx context.Context) (events.Position, error)
	// Size returns how many bytes the commits take.
	Size(ctx context.Context) (uint64, error)
	// Get returns the commit at a position.
	Get(ctx context.Context, at events.Position) (events.Entry, error)
	// FollowStored yields the bytes of every commit after a position, in order, and waits for more. It ends with an
	// error: the context's, unless something else goes wrong first.
	FollowStored(ctx context.Context, after events.Position) iter.Seq2[[]byte, error]
}

// A Log is the event log. It is safe for concurrent use.
type Log interface {
	LogReader
	// Lead commits a new epoch for the named writer, which fences off the writer of the previous epoch.
	Lead(ctx context.Context, name string, now time.Time, read events.Mark) (Writer, error)
}

// A Writer appends to the log for one service during one epoch. It is not safe for concurrent use.
type Writer interface {
	// Append commits events that were decided at a time, by a service that had read the log up to a mark. It returns
	// events.ErrFenced if a later epoch has begun. After any other error the commit may or may not be in the log.
	Append(ctx context.Context, at time.Time, read events.Mark, decided []*ebbv1.Event) error
	// Epoch returns the epoch that the writer leads.
	Epoch() uint64
	// Last returns the position of the writer's newest commit.
	Last() events.Position
}

// A Subject is an address on the Bus.
type Subject string

// A Message is what a subscriber receives.
type Message struct {
	Data []byte
	// Traceparent names the sender's span. It is empty if the sender is not traced.
	Traceparent string
	// Reply answers a request. The sender hears only the first answer.
	Reply func(data []byte) error
}

// ErrNoSubscribers means that a request was delivered to nobody, so it is safe to send again.
var ErrNoSubscribers = errors.New("nobody has subscribed to the subject")

// A Bus delivers each message at most once to every subscriber of its subject. It is safe for concurrent use.
type Bus interface {
	// Publish sends a message that needs no answer.
	Publish(to Subject, data []byte) error
	// Request sends a message, and waits for the first answer or for the context to end.
	Request(ctx context.Context, to Subject, data []byte, traceparent string) ([]byte, error)
	// Subscribe calls receive for each message, one at a time. Receive must not block.
	Subscribe(to Subject, receive func(*Message)) (Subscription, error)
}

// A Subscription is one subscriber's interest in a subject.
type Subscription interface {
	// Drain ends the subscription, and waits until the messages on their way are received or the context ends.
	Drain(ctx context.Context)
	// Close ends the subscription at once. It may be called more than once, and after Drain.
	Close()
}

// A Revision identifies one write of a lease record. Later writes have higher revisions, and 0 means "never written".
type Revision uint64

// A LeaseRecord is the stored state of one lease.
type LeaseRecord struct {
	Value    []byte
	Revision Revision
}

// ErrStaleRevision means that a lease record has been written since the caller read it.
var ErrStaleRevision = errors.New("the lease record has changed")

// Leases stores one record for each lease. It is safe for concurrent use. The rules for taking and keeping a lease
// are in package lease, so they are the same on every adapter.
type Leases interface {
	// Get returns the zero record for a lease that has never been written.
	Get(ctx context.Context, name string) (LeaseRecord, error)
	// Swap writes a record if its revision is still the expected one, and otherwise returns ErrStaleRevision.
	Swap(ctx context.Context, name string, expected Revision, value []byte) (Revision, error)
}

// A Clock is the time as one machine sees it. It is safe for concurrent use.
type Clock interface {
	// Wall returns the date and time, which may be wrong, and may be set at any moment.
	Wall() time.Time
	// Monotonic returns a time that is only for measuring intervals. Nobody can set it, and it stands still while the
	// machine is suspended. After and WithTimeout go by it.
	Monotonic() time.Time
	// SinceBoot returns how long ago the machine started, including any time for which it was suspended.
	SinceBoot() time.Duration
	// After is time.After on this clock.
	After(d time.Duration) <-chan time.Time
	// WithTimeout is context.WithTimeout on this clock.
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
}
