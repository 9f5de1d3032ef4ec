// Package snapshot keeps folded state in the NATS object store, so that a start need fold only the
// end of the log. A snapshot is a cache: whatever is wrong with one, the log is folded instead.
//
// Snapshots are never taken of memory that is in use, which may be ahead of the log and must not stall.
// They are folded apart, from the log alone, and so hold nothing that it does not.
package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// A State is a pointer to something that package graph can carry, and that is built from events alone.
type State = event.Folder

// An Observer is a State that must also be shown each commit, once its events have been applied.
type Observer interface{ Observe(event.Commit) }

// Fold applies a commit to a state.
func Fold(state State, commit event.Commit) error {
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
	// Settings has whatever the fold depends on, besides the log and the program.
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

var errOtherLog = errors.New("it was taken of another log")

// A Store loads the snapshots of a log, and takes new ones. It is safe for concurrent use. A nil
// Store has no snapshots and takes none.
type Store struct {
	bucket bucket
	log    *events.Log
	logger *slog.Logger
	pace   pace
	build  func() (string, error)

	// turn is held while the log is read for snapshots.
	turn *semaphore.Weighted

	mu         sync.Mutex
	schedules  map[*Schedule]struct{}
	unreadable map[Kind]string // the id of an object that could not be loaded
	cold       []*draft        // that wait for a turn to be folded from the start
}

// NewStore returns the store of a log. Its bucket gets that many replicas, if it has to be made.
func NewStore(conn *nats.Conn, log *events.Log, replicas int, room *diskspace.Gauge, logger *slog.Logger) *Store {
	return &Store{
		bucket: bucket{conn, replicas, room}, log: log, logger: logger, pace: usualPace, build: thisBuild,
		turn: semaphore.NewWeighted(1), schedules: map[*Schedule]struct{}{}, unreadable: map[Kind]string{},
	}
}

// Load returns something whose state is folded up to a point, from which its caller goes on. Fresh
// makes one as of an empty log, and returns its state too.
//
// If a long log has no snapshot, Load folds it and takes one. So a process of a new build that is
// ready has left a snapshot for the next.
func Load[T any](ctx context.Context, s *Store, kind Kind, fresh func() (T, State)) (T, Point) {
	if s == nil {
		whole, _ := fresh()
		return whole, Point{}
	}
	whole, d := load(ctx, s, kind, fresh)
	if d.point.Position == 0 {
		logBytes, err := s.log.Size(ctx)
		if err != nil || logBytes < s.pace.stride {
			return whole, Point{}
		}
		// The draft itself would share the parts of events with those that were folded beside it.
		s.takeFirst(ctx, d, logBytes)
		whole, d = load(ctx, s, kind, fresh)
	}
	if d.point.Position > 0 {
		s.logger.Debug("starting from a snapshot", "of", kind.Name, "position", d.point.Position)
	}
	return whole, d.point
}

func load[T any](ctx context.Context, s *Store, kind Kind, fresh func() (T, State)) (T, *draft) {
	tries := 0
	worthRetrying := func(err error) bool {
		logBytes, logErr := s.log.Size(ctx)
		if events.Transient(logErr) { // there is nothing else to fold either
			return true
		}
		tries++
		// The first failure may only mean that the snapshot was replaced while it was read.
		return tries == 1 || (tries < maxTries && events.Transient(err) && logBytes >= s.pace.stride)
	}
	var whole T
	d := &draft{Kind: kind}
	err := retry.While(ctx, worthRetrying, func() (err error) {
		whole, d.state = fresh()
		d.point, err = s.restore(ctx, kind, d.state)
		return err
	})
	if err == nil {
		return whole, d
	}
	if ctx.Err() == nil {
		s.logger.Warn("a snapshot is ignored, and the whole log folded", "of", kind.Name, "because", err)
	}
	whole, state := fresh()
	return whole, &draft{Kind: kind, state: state}
}

// restore leaves the state as it is if there is no snapshot.
func (s *Store) restore(ctx context.Context, kind Kind, into State) (Point, error) {
	o, err := s.find(ctx, kind)
	if o == nil {
		return Point{}, err
	}
	point, err := s.read(ctx, o, into)
	if err != nil && !events.Transient(err) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unreadable[kind] = o.NUID
	}
	return point, err
}

// find returns this build's snapshot of a kind, or nil if there is none of any build.
func (s *Store) find(ctx context.Context, kind Kind) (*object, error) {
	name, err := s.nameOf(kind)
	if err != nil {
		return nil, err
	}
	return s.bucket.find(ctx, name)
}

// read decodes an object, which is a line that gives its Point, and then the state.
func (s *Store) read(ctx context.Context, o *object, into State) (point Point, err error) {
	err = s.bucket.get(ctx, o, func(content io.Reader) error {
		in := bufio.NewReader(content)
		if point, err = readPoint(in); err != nil {
			return err
		}
		if err := s.checkLog(ctx, point.Mark); err != nil {
			return err
		}
		return graph.Decode(in, int64(min(o.Size, maxSize)), into)
	})
	return point, err
}

func readPoint(in *bufio.Reader) (point Point, _ error) {
	line, err := in.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &point)
	}
	if err != nil {
		return Point{}, fmt.Errorf("read its first line: %w", err)
	}
	return point, nil
}

// Newest returns the last commit that a snapshot of any build has folded. One that cannot be read says nothing.
func (s *Store) Newest(ctx context.Context) (newest events.Mark) {
	l, _ := s.bucket.list(ctx, "")
	for _, o := range l.objects {
		first, err := l.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(chunkPrefix+o.NUID))
		if err != nil {
			continue
		}
		if point, err := readPoint(bufio.NewReader(bytes.NewReader(first.Data))); err == nil &&
			point.Position > newest.Position {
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
func (s *Store) write(ctx context.Context, kind Kind, state State, point Point, logBytes uint64) (uint64, error) {
	name, err := s.nameOf(kind)
	if err != nil {
		return 0, err
	}
	return s.bucket.put(ctx, name, logBytes, func(out io.Writer) error {
		if err := json.NewEncoder(out).Encode(point); err != nil {
			return err
		}
		return graph.Encode(out, state)
	})
}
