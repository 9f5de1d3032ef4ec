// Package events is the library for Ebb's event log. It appends to the log, follows it, verifies it, exports it and
// restores it.
//
// The log is one JetStream stream, with one subject for each service that writes to it. Each message is a commit, which
// holds the events that were decided together. Commits are chained by hash to earlier commits.
package events

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// Format is the newest format of commit that this package reads, and the one that it writes.
	Format = 1
	// MaxCommitSize is the payload limit that the NATS server must allow.
	MaxCommitSize = 8 << 20

	// Stream is the name of the JetStream stream that holds the log.
	Stream = "EBB_LOG"

	subjectPrefix = "ebb.log."
)

// ErrNewerFormat means that a later release wrote the commit. To skip it would give wrong state.
var ErrNewerFormat = errors.New("written by a newer release of Ebb; upgrade this program")

// A Position is the place of a commit in the log, counted from 1. 0 is before the first.
type Position uint64

// A Mark identifies one commit. The zero Mark stands for the empty log.
type Mark struct {
	Position Position
	Hash     []byte
}

// An Entry is a commit at its place in the log.
type Entry struct {
	Mark
	Commit *ebbv1.Commit
}

// Time returns when the commit was decided.
func (e Entry) Time() time.Time { return e.Commit.GetTime().AsTime() }

// Decode reads the commit stored at a position.
func Decode(at Position, data []byte) (Entry, error) {
	commit, err := decodeCommit(at, data)
	if err != nil {
		return Entry{}, err
	}
	return Entry{Mark: markOf(at, data), Commit: commit}, nil
}

func decodeCommit(at Position, data []byte) (*ebbv1.Commit, error) {
	commit := &ebbv1.Commit{}
	if err := proto.Unmarshal(data, commit); err != nil {
		return nil, fmt.Errorf("commit %d: %w", at, err)
	}
	if commit.GetFormat() > Format {
		return nil, fmt.Errorf("commit %d has format %d: %w", at, commit.GetFormat(), ErrNewerFormat)
	}
	for _, event := range commit.GetEvents() {
		if event.GetKind() == nil {
			return nil, fmt.Errorf("commit %d has an unknown event: %w", at, ErrNewerFormat)
		}
	}
	return commit, nil
}

func markOf(at Position, data []byte) Mark {
	hash := sha256.Sum256(data)
	return Mark{Position: at, Hash: hash[:]}
}

// A Log is a connection to the log. It is safe for concurrent use.
type Log struct {
	js     jetstream.JetStream
	stream jetstream.Stream

	// Appended, unless it is nil, is shown each commit that a Writer of this Log has stored, before
	// Append returns. Its error fails the append. Set it before the Log is used.
	Appended func(context.Context, Entry) error
}

// Open connects to a log that exists.
func Open(ctx context.Context, conn *nats.Conn) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	stream, err := js.Stream(ctx, Stream)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	return logOn(js, stream)
}

func logOn(js jetstream.JetStream, stream jetstream.Stream) (*Log, error) {
	if unfinished(stream.CachedInfo()) {
		return nil, errUnfinished
	}
	return &Log{js: js, stream: stream}, nil
}

// Create opens the log, making it first, with that many replicas, if there is none.
func Create(ctx context.Context, conn *nats.Conn, replicas int) (*Log, error) {
	js, err := prepare(conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.CreateStream(ctx, streamConfig(replicas))
	switch {
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return Open(ctx, conn)
	case err != nil:
		return nil, fmt.Errorf("create the log: %w", err)
	}
	return logOn(js, stream) // to ask for it again might reach a server that has yet to hear of it
}

// prepare makes sure that a server can hold a log.
func prepare(conn *nats.Conn) (jetstream.JetStream, error) {
	if limit := conn.MaxPayload(); limit < MaxCommitSize {
		return nil, fmt.Errorf("the NATS server's max_payload is %d bytes; set it to 8MB", limit)
	}
	return jetstream.New(conn)
}

func streamConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:       Stream,
		Subjects:   []string{subjectPrefix + "*"},
		Storage:    jetstream.FileStorage,
		Replicas:   replicas,
		Discard:    jetstream.DiscardNew,
		DenyDelete: true,
		DenyPurge:  true,
		// No commit has a message id, yet a server that starts reads this much of the log in search of them.
		Duplicates: time.Second,
	}
}

// RestoredAt returns when the log was made from an export, or the zero time if it is an original.
// What was noted of a log before that time says nothing of this one.
func (l *Log) RestoredAt() time.Time {
	at, _ := time.Parse(time.RFC3339Nano, l.stream.CachedInfo().Config.Metadata[restoredKey]) // the zero time if there is none
	return at
}

// Head returns the position of the newest commit.
func (l *Log) Head(ctx context.Context) (Position, error) {
	// Stream.Info writes to its handle without a lock, so each call takes a handle of its own.
	stream, err := l.js.Stream(ctx, Stream)
	if err != nil {
		return 0, fmt.Errorf("find the head of the log: %w", err)
	}
	return Position(stream.CachedInfo().State.LastSeq), nil
}

// Size returns how many bytes the log takes to store. It never falls.
func (l *Log) Size(ctx context.Context) (uint64, error) {
	stream, err := l.js.Stream(ctx, Stream)
	if err != nil {
		return 0, fmt.Errorf("find the size of the log: %w", err)
	}
	return stream.CachedInfo().State.Bytes, nil
}

// ServerTime returns the present by the clock of the NATS server that leads the log.
func (l *Log) ServerTime(ctx context.Context) (time.Time, error) {
	stream, err := l.js.Stream(ctx, Stream)
	if err != nil {
		return time.Time{}, fmt.Errorf("read the clock of NATS: %w", err)
	}
	return stream.CachedInfo().TimeStamp, nil
}

// Get returns the commit at a position.
func (l *Log) Get(ctx context.Context, at Position) (Entry, error) {
	msg, err := l.stream.GetMsg(ctx, uint64(at))
	if err != nil {
		return Entry{}, fmt.Errorf("read commit %d: %w", at, err)
	}
	return Decode(at, msg.Data)
}
