// Package snapshot saves snapshots of services' state in a bucket, so that a process replays only the end of the event
// log at start-up. A snapshot is only a cache: if anything is wrong with it, the process replays the log instead.
//
// A snapshot is never taken from a service's live state, because that state may be ahead of the log, and the service
// must not pause. Snapshots are built separately from the log alone, so they contain nothing that is not in the log.
package snapshot

import (
	"bytes"
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

// A State is built from events alone. It marshals its facts as a protobuf message, and when it is
// new it can unmarshal them and rebuild its indexes.
type State interface {
	event.Folder
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// An Observer is a State that must also be shown each commit, once its events have been applied.
type Observer interface{ Observe(event.Commit) }

// Fold applies a commit to a state.
func Fold(state event.Folder, commit event.Commit) error {
	if err := event.ApplyAll(state, commit.Time, commit.Events); err != nil {
		return err
	}
	if observer, ok := state.(Observer); ok {
		observer.Observe(commit)
	}
	return nil
}

// A Kind is one way of folding the log.
type Kind struct {
	Name string
	// Settings has whatever the fold depends on, besides the log.
	Settings string
}

// A Point is how far a log has been folded. The zero Point is before its first commit.
type Point struct {
	events.Mark
	// Latest is the latest time of any commit so far.
	Latest time.Time
}

// maxTries lets NATS elect a leader for the bucket, which is quicker than to fold a long log.
const maxTries = 10

var (
	errOtherLog     = errors.New("it was taken of another log")
	errOtherVersion = errors.New("it is of a version that this build cannot load, or has other settings")
)

// A Store loads the snapshots of a log, and takes new ones. It is safe for concurrent use. A nil
// Store has no snapshots and takes none.
type Store struct {
	bucket   Bucket
	log      port.LogReader
	clock    port.Clock
	logger   *slog.Logger
	pace     Pace
	versions versions

	// turn is held while the log is read for snapshots.
	turn *semaphore.Weighted

	mu         sync.Mutex
	schedules  []*Schedule
	unreadable map[Kind]string // the id of an object that could not be loaded
	cold       []*draft        // that wait for a turn to be folded from the start
}

// NewStore returns the store of a log.
func NewStore(bucket Bucket, log port.LogReader, c port.Clock, pace Pace, logger *slog.Logger) *Store {
	return &Store{
		bucket: bucket, log: log, clock: c, logger: logger, pace: pace, versions: versions{OldestVersion, Version},
		turn: semaphore.NewWeighted(1), unreadable: map[Kind]string{},
	}
}

// Load returns a state that is folded up to a point, from which its caller goes on. Fresh makes
// the state of an empty log.
//
// If a long log has no snapshot, Load folds it and takes one. So a process that is ready has left a
// snapshot for the next.
func Load[T State](ctx context.Context, s *Store, kind Kind, fresh func() T) (T, Point) {
	if s == nil {
		return fresh(), Point{}
	}
	newState := func() State { return fresh() }
	d := s.load(ctx, kind, newState)
	if d.point.Position == 0 {
		logBytes, err := s.log.Size(ctx)
		if err != nil || logBytes < s.pace.Stride {
			return d.state.(T), Point{}
		}
		// The draft itself would share the parts of events with those that were folded beside it.
		s.takeFirst(ctx, d, logBytes)
		d = s.load(ctx, kind, newState)
	}
	if d.point.Position > 0 {
		s.logger.Debug("starting from a snapshot", "of", kind.Name, "position", d.point.Position)
	}
	return d.state.(T), d.point
}

func (s *Store) load(ctx context.Context, kind Kind, fresh func() State) *draft {
	tries := 0
	worthRetrying := func(err error) bool {
		logBytes, logErr := s.log.Size(ctx)
		if events.Transient(logErr) { // there is nothing else to fold either
			return true
		}
		tries++
		// The first failure may only mean that the snapshot was replaced while it was read.
		return tries == 1 || (tries < maxTries && events.Transient(err) && logBytes >= s.pace.Stride)
	}
	d := &draft{Kind: kind}
	err := retry.While(ctx, worthRetrying, func() (err error) {
		d.state = fresh()
		d.point, err = s.restore(ctx, kind, d.state)
		return err
	})
	if err == nil {
		return d
	}
	if ctx.Err() == nil {
		s.logger.Warn("a snapshot is ignored, and the whole log folded", "of", kind.Name, "because", err)
	}
	return &draft{Kind: kind, state: fresh()}
}

// restore leaves the state as it is if there is no snapshot.
func (s *Store) restore(ctx context.Context, kind Kind, into State) (Point, error) {
	o, err := s.find(ctx, kind)
	if o == nil {
		return Point{}, err
	}
	point, err := s.read(ctx, *o, into)
	if err != nil && !events.Transient(err) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unreadable[kind] = o.ID
	}
	return point, err
}

// find returns the newest snapshot of a kind that this build can load. It returns nil, and no error,
// if there is none of any version.
func (s *Store) find(ctx context.Context, kind Kind) (*Object, error) {
	objects, err := s.bucket.List(ctx, kind.Name)
	for _, o := range objects {
		switch {
		case !s.versions.loads(kind, o.Name):
			err = errOtherVersion
		case o.Incomplete:
			return nil, errors.New("parts of it are missing")
		default:
			return &o, nil
		}
	}
	return nil, err
}

func (s *Store) read(ctx context.Context, o Object, into State) (_ Point, err error) {
	content, err := s.bucket.Get(ctx, o)
	if err != nil {
		return Point{}, err
	}
	point, facts, err := split(content)
	if err != nil {
		return Point{}, err
	}
	if err := s.checkLog(ctx, point.Mark); err != nil {
		return Point{}, err
	}
	defer event.Recover(&err) // facts that contradict each other must not stop a start
	return point, into.UnmarshalBinary(facts)
}

// split takes apart a snapshot, which in every release is a line of JSON that gives its Point, and then the state.
func split(content []byte) (point Point, state []byte, _ error) {
	line, state, _ := bytes.Cut(content, []byte("\n"))
	if err := json.Unmarshal(line, &point); err != nil {
		return Point{}, nil, fmt.Errorf("read its first line: %w", err)
	}
	return point, state, nil
}

// Newest returns the last commit that a snapshot of any version has folded. One that cannot be read says nothing.
func (s *Store) Newest(ctx context.Context) (newest events.Mark) {
	objects, _ := s.bucket.List(ctx, "")
	for _, o := range objects {
		beginning, _ := s.bucket.Beginning(ctx, o)
		if point, _, err := split(beginning); err == nil && point.Position > newest.Position {
			newest = point.Mark
		}
	}
	return newest
}

func (s *Store) checkLog(ctx context.Context, mark events.Mark) error {
	head, err := s.log.Head(ctx)
	if err != nil {
		return err
	}
	if mark.Position == 0 || mark.Position > head {
		return errOtherLog
	}
	entry, err := s.log.Get(ctx, mark.Position)
	if err == nil && !bytes.Equal(entry.Hash, mark.Hash) {
		return errOtherLog
	}
	return err
}

// write stores a state, which was folded when the log had so many bytes, and returns its size.
func (s *Store) write(ctx context.Context, d *draft, logBytes uint64) (uint64, error) {
	line, err := json.Marshal(d.point)
	if err != nil {
		return 0, err
	}
	facts, err := d.state.MarshalBinary()
	if err != nil {
		return 0, err
	}
	content := slices.Concat(line, []byte("\n"), facts)
	if err := s.bucket.Put(ctx, s.versions.nameOf(d.Kind), logBytes, content); err != nil {
		return 0, err
	}
	return uint64(len(content)), nil
}
