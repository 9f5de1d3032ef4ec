package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// A DamageError says that the log lacks commits that it once had. Nothing may be served from it.
type DamageError struct {
	// First and Last are the commits that are missing, unreadable or replaced, as far as is known.
	First, Last Position
	// Evidence says how that is known.
	Evidence string
}

func (e *DamageError) Error() string {
	commits := fmt.Sprintf("commits %d to %d are", e.First, e.Last)
	if e.First == e.Last {
		commits = fmt.Sprintf("commit %d is", e.First)
	}
	return fmt.Sprintf("the log is damaged: %s missing or unreadable (%s)", commits, e.Evidence)
}

// Holds returns a DamageError unless the log has the commit that a witness, such as the ledger, has seen.
func (l *Log) Holds(ctx context.Context, mark Mark, witness string) error {
	if mark.Position == 0 {
		return nil
	}
	evidence := fmt.Sprintf("%s shows that it reached commit %d", witness, mark.Position)
	head, err := l.Head(ctx)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return &DamageError{1, mark.Position, "its stream is gone, but " + evidence}
	case err != nil:
		return err
	case head < mark.Position:
		return &DamageError{head + 1, mark.Position, evidence}
	}
	msg, err := l.stream.GetMsg(ctx, uint64(mark.Position))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return &DamageError{mark.Position, mark.Position, evidence}
	case err != nil:
		return fmt.Errorf("read commit %d: %w", mark.Position, err)
	case !bytes.Equal(markOf(mark.Position, msg.Data).Hash, mark.Hash):
		return &DamageError{
			mark.Position, mark.Position,
			witness + " shows that another commit stood there; earlier ones may be lost too",
		}
	}
	return nil
}

// CheckCount returns a DamageError if the server itself knows of a hole in the log. It reads no
// commit, and a server does not notice every hole until it is asked for what was there.
func (l *Log) CheckCount(ctx context.Context) error {
	stream, err := l.js.Stream(ctx, Stream)
	if err != nil {
		return fmt.Errorf("count the commits of the log: %w", err)
	}
	if state := stream.CachedInfo().State; state.Msgs != state.LastSeq {
		evidence := fmt.Sprintf("NATS holds only %d of the first %d commits", state.Msgs, state.LastSeq)
		return l.findHole(ctx, Position(state.LastSeq), evidence)
	}
	return nil
}

func (l *Log) findHole(ctx context.Context, head Position, evidence string) error {
	if _, err := l.stream.GetMsg(ctx, uint64(head)); err == nil {
		if hole, ok := errors.AsType[*DamageError](l.ReadThrough(ctx, head)); ok {
			return hole
		}
	}
	return &DamageError{1, head, evidence}
}

// ReadThrough fetches every commit up to a position, to find a hole that the server has not noticed.
func (l *Log) ReadThrough(ctx context.Context, head Position) error {
	commits := &cursor{log: l, next: 1}
	defer commits.close()
	for commits.next <= head {
		if _, err := commits.read(ctx); err != nil {
			return err
		}
	}
	return nil
}
