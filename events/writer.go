package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// An append that gets no answer is sent again, for long enough that a NATS cluster can elect a leader.
	appendPatience = 15 * time.Second
	answerTimeout  = 2 * time.Second
	resendGap      = 50 * time.Millisecond
)

// ErrFenced means that the writer's subject has moved on without it: another process leads, or
// an earlier append that seemed to fail did land.
var ErrFenced = errors.New("the log holds a commit that this writer has not seen")

// A Writer appends for one service during one epoch. It is not safe for concurrent use.
type Writer struct {
	log   *Log
	name  string
	epoch uint64
	last  Entry
}

// Lead begins a new epoch for the named writer by committing it, which fences off the process
// that led before. Fold the log up to the writer's Last position before deciding anything.
func (l *Log) Lead(ctx context.Context, name string, now time.Time, read Mark) (*Writer, error) {
	w := &Writer{log: l, name: name}
	msg, err := l.stream.GetLastMsgForSubject(ctx, subjectPrefix+name)
	if err == nil {
		w.last, err = Decode(Position(msg.Sequence), msg.Data)
	}
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("find the last commit of %s: %w", name, err)
	}
	w.epoch = w.last.Commit.GetEpoch() + 1
	if now.Before(w.last.Time()) {
		now = w.last.Time()
	}
	if err := w.Append(ctx, now, read, nil); err != nil {
		return nil, err
	}
	return w, nil
}

// Epoch returns the epoch that the writer leads.
func (w *Writer) Epoch() uint64 { return w.epoch }

// Last returns the position of the writer's newest commit.
func (w *Writer) Last() Position { return w.last.Position }

// Mark returns that of the writer's newest commit.
func (w *Writer) Mark() Mark { return w.last.Mark }

// Append commits events that were decided at a time, having read the log up to a mark, and
// returns once the server has acknowledged them. It outlasts a lost answer or an election in NATS.
// After an error the commit may or may not be in the log: fold it afresh, and lead again.
func (w *Writer) Append(ctx context.Context, at time.Time, read Mark, events []*ebbv1.Event) error {
	commit := &ebbv1.Commit{
		Format:       Format,
		Writer:       w.name,
		Epoch:        w.epoch,
		Time:         timestamppb.New(at),
		PreviousHash: w.last.Hash,
		ReadPosition: uint64(read.Position),
		ReadHash:     read.Hash,
		Events:       events,
	}
	data, err := proto.Marshal(commit)
	if err != nil {
		return fmt.Errorf("encode a commit of %s: %w", w.name, err)
	}
	position, err := w.store(ctx, data)
	if err != nil {
		return fmt.Errorf("append as %s in epoch %d: %w", w.name, w.epoch, err)
	}
	if position <= read.Position {
		return &DamageError{position, read.Position, fmt.Sprintf("%s had read up to commit %d", w.name, read.Position)}
	}
	w.last = Entry{Mark: markOf(position, data), Commit: commit}
	if w.log.Appended != nil {
		return w.log.Appended(ctx, w.last)
	}
	return nil
}

// store sends a commit until its fate is known. The expected sequence lets only one copy in.
func (w *Writer) store(ctx context.Context, data []byte) (Position, error) {
	deadline := time.Now().Add(appendPatience)
	for resent := false; ; resent = true {
		position, err := w.send(ctx, data, resent)
		if err == nil || !Transient(err) || time.Now().After(deadline) {
			return position, err
		}
		select {
		case <-time.After(resendGap):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func (w *Writer) send(ctx context.Context, data []byte, resent bool) (Position, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ack, err := w.log.js.Publish(ctx, subjectPrefix+w.name, data,
		jetstream.WithExpectLastSequencePerSubject(uint64(w.last.Position)), jetstream.WithRetryAttempts(0))
	if err == nil {
		return Position(ack.Sequence), nil
	}
	if !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, err
	}
	switch last, err := w.log.stream.GetLastMsgForSubject(ctx, subjectPrefix+w.name); {
	case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && Position(last.Sequence) == w.last.Position:
		return 0, errInFlight
	case err != nil:
		return 0, err
	case resent && bytes.Equal(last.Data, data):
		return Position(last.Sequence), nil
	}
	return 0, ErrFenced
}
