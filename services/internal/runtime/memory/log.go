// Package memory implements the four interfaces of package port inside one process, with no disk, network or real time.
//
// It starts no goroutines, and injects no faults itself. To inject a fault, wrap the port that one process is given.
package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// NewLog returns an empty log.
func NewLog() port.Log { return &log{newest: map[string]events.Entry{}, grown: make(chan struct{})} }

type log struct {
	mu      sync.Mutex
	commits [][]byte
	size    uint64
	newest  map[string]events.Entry // by writer
	grown   chan struct{}           // closed, and replaced, at each commit
}

// stored returns the commits so far, and a channel that closes when there are more.
func (l *log) stored() ([][]byte, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.commits, l.grown
}

func (l *log) Head(ctx context.Context) (events.Position, error) {
	commits, _ := l.stored()
	return events.Position(len(commits)), ctx.Err()
}

func (l *log) Size(ctx context.Context) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size, ctx.Err()
}

func (l *log) Get(_ context.Context, at events.Position) (events.Entry, error) {
	commits, _ := l.stored()
	if at == 0 || at > events.Position(len(commits)) {
		return events.Entry{}, fmt.Errorf("read commit %d: the log has %d commits", at, len(commits))
	}
	return events.Decode(at, commits[at-1])
}

func (l *log) FollowStored(ctx context.Context, after events.Position) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for next := int(after); ctx.Err() == nil; {
			commits, grown := l.stored()
			if next < len(commits) {
				if !yield(commits[next], nil) {
					return
				}
				next++
				continue
			}
			select {
			case <-grown:
			case <-ctx.Done():
			}
		}
		yield(nil, ctx.Err())
	}
}

func (l *log) Lead(ctx context.Context, name string, now time.Time, read events.Mark) (port.Writer, error) {
	l.mu.Lock()
	last := l.newest[name]
	l.mu.Unlock()
	w := &writer{log: l, name: name, epoch: last.Commit.GetEpoch() + 1, last: last.Mark}
	if err := w.Append(ctx, unit.Later(now, last.Time()), read, nil); err != nil {
		return nil, err
	}
	return w, nil
}

// store adds a commit, unless its writer has made another since the expected position.
func (l *log) store(commit *ebbv1.Commit, expected events.Position) (events.Mark, error) {
	data, err := proto.Marshal(commit)
	if err != nil {
		return events.Mark{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(data) > events.MaxCommitSize:
		return events.Mark{}, fmt.Errorf("the commit has %d bytes; the limit is %d", len(data), events.MaxCommitSize)
	case l.newest[commit.GetWriter()].Position != expected:
		return events.Mark{}, events.ErrFenced
	}
	l.commits, l.size = append(l.commits, data), l.size+uint64(len(data))
	hash := sha256.Sum256(data)
	mark := events.Mark{Position: events.Position(len(l.commits)), Hash: hash[:]}
	l.newest[commit.GetWriter()] = events.Entry{Mark: mark, Commit: commit}
	close(l.grown)
	l.grown = make(chan struct{})
	return mark, nil
}

type writer struct {
	log   *log
	name  string
	epoch uint64
	last  events.Mark
}

func (w *writer) Epoch() uint64         { return w.epoch }
func (w *writer) Last() events.Position { return w.last.Position }

func (w *writer) Append(ctx context.Context, at time.Time, read events.Mark, decided []*ebbv1.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	mark, err := w.log.store(&ebbv1.Commit{
		Format: events.Format, Writer: w.name, Epoch: w.epoch, Time: timestamppb.New(at), PreviousHash: w.last.Hash,
		ReadPosition: uint64(read.Position), ReadHash: read.Hash, Events: decided,
	}, w.last.Position)
	if err != nil {
		return fmt.Errorf("append as %s in epoch %d: %w", w.name, w.epoch, err)
	}
	w.last = mark
	return nil
}
