package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Reader goes through one job's output in the order in which it was stored.
type Reader struct {
	stream  jetstream.Stream
	filters []string // for one worker, that of its head and then that of its tail
	next    uint64
	ends    map[string]int64 // of what has been read, by the subject of the worker's head
}

// NewReader reads a job's output: of one attempt unless that is 0, and of one worker unless nil.
func (s *Store) NewReader(job work.JobID, attempt uint32, worker *uint32) *Reader {
	attempts := "*"
	if attempt != 0 {
		attempts = strconv.Itoa(int(attempt))
	}
	prefix := fmt.Sprintf("%s%s.%s.", subjectPrefix, job, attempts)
	filters := []string{prefix + "*"}
	if worker != nil {
		head := prefix + strconv.Itoa(int(*worker))
		filters = []string{head, head + tailSuffix}
	}
	return &Reader{stream: s.stream, filters: filters, next: 1, ends: map[string]int64{}}
}

// SkipToLast leaves at most so many bytes to read. It is for a new reader of one worker of one attempt.
func (r *Reader) SkipToLast(ctx context.Context, bytes int64) error {
	head := r.filters[0]
	for _, subject := range slices.Backward(r.filters) {
		last, err := r.stream.GetLastMsgForSubject(ctx, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		} else if err != nil {
			return err
		}
		chunk, err := decode(last)
		if err != nil {
			return err
		}
		r.ends[head] = max(r.ends[head], endOf(chunk)-bytes)
		if r.ends[head] == 0 || endOf(chunk) <= r.ends[head] {
			return nil
		}
		if r.next, err = seek(ctx, r.stream, subject, last.Sequence, r.ends[head]); err != nil {
			return err
		}
	}
	return nil
}

// Next returns the next chunk, or nil if there is none yet. What an agent sent twice is cut out. A chunk begins
// later than the one before it ended if the output in between is no longer kept.
func (r *Reader) Next(ctx context.Context) (*ebbv1.OutputChunk, error) {
	for {
		msg, err := r.nextMessage(ctx)
		if msg == nil {
			return nil, err
		}
		chunk, err := decode(msg)
		if err != nil {
			return nil, err
		}
		r.next = msg.Sequence + 1
		worker := strings.TrimSuffix(msg.Subject, tailSuffix)
		if seen := max(0, r.ends[worker]-chunk.GetOffset()); seen < int64(len(chunk.GetData())) {
			chunk.Offset, chunk.Data = chunk.GetOffset()+seen, chunk.GetData()[seen:]
			r.ends[worker] = endOf(chunk)
			return chunk, nil
		}
	}
}

// nextMessage asks for a tail before its head. The other way round, it could miss the last of the head, if both that
// and the first of the tail were stored between the two questions.
func (r *Reader) nextMessage(ctx context.Context) (first *jetstream.RawStreamMsg, _ error) {
	for _, filter := range slices.Backward(r.filters) {
		switch msg, err := r.stream.GetMsg(ctx, r.next, jetstream.WithGetMsgSubject(filter)); {
		case errors.Is(err, jetstream.ErrMsgNotFound):
		case err != nil:
			return nil, err
		case first == nil || msg.Sequence < first.Sequence:
			first = msg
		}
	}
	return first, nil
}
