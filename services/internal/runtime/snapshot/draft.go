package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
)

// A draft is a snapshot in the making.
type draft struct {
	Kind
	state State
	point Point
	// unfolded is why a commit could not be applied, which leaves the state of no use.
	unfolded error
	size     uint64 // once it is stored
}

// takeFirst takes a snapshot from an empty draft, which its caller must then leave alone.
func (s *Store) takeFirst(ctx context.Context, d *draft, logBytes uint64) {
	s.logger.Info("folding the whole log, for a first snapshot", "of", d.Name, "bytes", logBytes)
	s.mu.Lock()
	s.cold = append(s.cold, d)
	s.mu.Unlock()
	// Reading costs more than folding, so the services that start together share one reading.
	clock.Sleep(ctx, s.clock, s.pace.Gather)
	if s.turn.Acquire(ctx, 1) != nil {
		return
	}
	defer s.turn.Release(1)
	s.mu.Lock()
	drafts := s.cold // none if an earlier turn took this one too
	s.cold = nil
	s.mu.Unlock()
	_ = s.take(ctx, drafts, logBytes) // the caller meets whatever is wrong with the log as it goes on
}

// take folds drafts up to the head in one reading of the log, and stores them.
func (s *Store) take(ctx context.Context, drafts []*draft, logBytes uint64) error {
	if len(drafts) == 0 {
		return nil
	}
	if err := s.advance(ctx, drafts); err != nil {
		return err
	}
	s.sweep(ctx) // first too, since a damaged object cannot be replaced
	for _, d := range drafts {
		err := d.unfolded
		if err == nil {
			d.size, err = s.write(ctx, d, logBytes)
		}
		if err == nil {
			s.logger.Debug("took a snapshot", "of", d.Name, "position", d.point.Position, "bytes", d.size)
		} else if ctx.Err() == nil {
			s.logger.Warn("a snapshot was not taken, so the next start will be slower", "of", d.Name, "error", err)
		}
	}
	s.sweep(ctx)
	return nil
}

func (s *Store) sweep(ctx context.Context) {
	if err := s.bucket.Sweep(ctx, s.pace.Abandoned); err != nil {
		s.logger.Debug("old snapshots were not removed", "error", err)
	}
}

func (s *Store) advance(ctx context.Context, drafts []*draft) error {
	head, err := s.log.Head(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from := slices.Min(codec.Each(drafts, func(d *draft) events.Position { return d.point.Position }))
	feed := follow.Open(ctx, s.log, from)
	for at := from + 1; at <= head; at++ {
		record := feed.Next(ctx)
		if record.Err != nil {
			return record.Err
		}
		for _, d := range drafts {
			if d.unfolded != nil || at <= d.point.Position {
				continue
			}
			if err := Fold(d.state, record.Commit); err != nil {
				d.unfolded = fmt.Errorf("fold commit %d: %w", at, err)
			}
			d.point = Point{Mark: record.Entry.Mark, Latest: unit.Later(d.point.Latest, record.Commit.Time)}
		}
	}
	return nil
}
