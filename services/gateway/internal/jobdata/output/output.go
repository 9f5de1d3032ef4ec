// Package output stores jobs' output in a separate stream that has a size limit and an expiry time. The output stays
// out of the event log, which is permanent.
package output

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	streamName    = "EBB_OUTPUT"
	subjectPrefix = "ebb.output."
	maxAge        = 7 * 24 * time.Hour
	maxBytes      = 1 << 30 // the oldest output of any job goes first

	// What follows a worker's first work.OutputHead bytes has a subject of its own, from which old chunks are purged.
	// The suffix is no token of its own, so that a wildcard for the worker matches both subjects.
	tailSuffix = "-tail"
	// A tail is trimmed each time it has grown by this many bytes.
	trimEvery = 1 << 20
)

// A Store holds job output. It is safe for concurrent use.
type Store struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open opens the stream, making it first if there is none.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Store, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := jobdata.OpenStream(ctx, js, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subjectPrefix + ">"}, Replicas: replicas, MaxAge: maxAge,
		MaxBytes: maxBytes,
	})
	if err != nil {
		return nil, fmt.Errorf("open the stream of job output: %w", err)
	}
	return &Store{js: js, stream: stream}, nil
}

func subjectOf(attempt work.AttemptID, worker uint32) string {
	return fmt.Sprintf("%s%s.%d", subjectPrefix, attempt, worker)
}

// Save stores a chunk, and removes the chunks that it has pushed out of the worker's tail.
func (s *Store) Save(ctx context.Context, chunk *ebbv1.OutputChunk) error {
	data, err := proto.Marshal(chunk)
	if err != nil {
		return err
	}
	subject := subjectOf(codec.DecodeAttemptID(chunk.GetAttempt()), chunk.GetWorker())
	start, end := chunk.GetOffset(), endOf(chunk)
	if start >= work.OutputHead {
		subject += tailSuffix
	}
	stored, err := s.js.Publish(ctx, subject, data)
	if err != nil || start <= work.OutputHead || (start-1)/trimEvery == (end-1)/trimEvery {
		return err
	}
	keep, err := seek(ctx, s.stream, subject, stored.Sequence, end-work.OutputTail)
	if err != nil || keep == 1 { // nothing comes before it
		return err
	}
	return s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(keep))
}

func endOf(chunk *ebbv1.OutputChunk) int64 { return chunk.GetOffset() + int64(len(chunk.GetData())) }

func decode(msg *jetstream.RawStreamMsg) (*ebbv1.OutputChunk, error) {
	chunk := &ebbv1.OutputChunk{}
	return chunk, proto.Unmarshal(msg.Data, chunk)
}

// seek returns the sequence from which a subject's chunks reach beyond an offset, as its chunk at last does.
func seek(ctx context.Context, stream jetstream.Stream, subject string, last uint64, offset int64) (uint64, error) {
	first := uint64(1)
	for first < last {
		middle := (first + last) / 2
		msg, err := stream.GetMsg(ctx, middle, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return 0, err
		}
		switch chunk, err := decode(msg); {
		case err != nil:
			return 0, err
		case endOf(chunk) > offset:
			last = middle
		default:
			first = msg.Sequence + 1
		}
	}
	return first, nil
}
