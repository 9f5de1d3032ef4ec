package snapshot

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
)

// A Pace says how often a store takes snapshots.
type Pace struct {
	// Stride is how many bytes the log grows by between snapshots, unless a quarter of a snapshot is
	// more. The first bounds what a start has to fold, and the second what snapshots cost.
	Stride uint64
	// After a pass Run rests for nine times as long as that took, within these bounds.
	LeastRest, MostRest time.Duration
	// Chunks that belong to no object are removed once they are this old.
	Abandoned time.Duration
	// A kind with no snapshot waits this long for others to fold the log with.
	Gather time.Duration
}

// Stride is that of UsualPace.
const Stride = 8 << 20

// UsualPace is that of a live cluster.
var UsualPace = Pace{
	Stride: Stride, LeastRest: time.Second, MostRest: 30 * time.Second, Abandoned: time.Minute,
	Gather: 250 * time.Millisecond,
}

// A Schedule says when this process next takes a snapshot of one kind.
type Schedule struct {
	kind          Kind
	fresh         func() State
	preferStandby atomic.Bool

	// It is looked at again when the log has grown by the gap since it had so many bytes.
	logBytes, gap uint64
	failures      int // in a row
}

// PreferStandby waits twice as long for each snapshot, so that a leader leaves them to its standby if it has one.
func (c *Schedule) PreferStandby() { c.preferStandby.Store(true) }

func (c *Schedule) dueAt(logBytes uint64) bool {
	if c.preferStandby.Load() {
		return logBytes >= c.logBytes+2*c.gap
	}
	return logBytes >= c.logBytes+c.gap
}

// note takes in a snapshot of a size, from when the log had so many bytes.
func (c *Schedule) note(p Pace, logBytes, size uint64) {
	c.logBytes, c.gap = logBytes, max(p.Stride, size/4)
}

// Keep has Run take snapshots of a kind, until the context ends. Fresh returns its state as of an empty log.
func (s *Store) Keep(ctx context.Context, kind Kind, fresh func() State) *Schedule {
	c := &Schedule{kind: kind, fresh: fresh}
	if s == nil {
		return c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.schedules = append(s.schedules, c)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.schedules = slices.DeleteFunc(s.schedules, func(other *Schedule) bool { return other == c })
	})
	return c
}

// Run takes the snapshots that are due, until the context ends. No failure of its own stops it.
//
// A failed snapshot leaves the previous one in place. In ebb up, no snapshot is stored while less than half of
// --log-reserve is free.
func (s *Store) Run(ctx context.Context) {
	for rest := s.pace.LeastRest; ; {
		clock.Sleep(ctx, s.clock, rest)
		if ctx.Err() != nil {
			return
		}
		began := s.clock.Monotonic()
		if err := s.pass(ctx); err != nil && ctx.Err() == nil {
			s.logger.Debug("snapshots must wait for the log", "error", err)
		}
		rest = min(max(9*s.clock.Monotonic().Sub(began), s.pace.LeastRest), s.pace.MostRest)
	}
}

// pass loads each snapshot that is due, and takes the next from it.
func (s *Store) pass(ctx context.Context) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	logBytes, err := s.log.Size(ctx)
	if err != nil || logBytes == 0 {
		return err
	}
	due := s.dueAt(ctx, logBytes)
	drafts := codec.Each(due, func(c *Schedule) *draft { return s.load(ctx, c.kind, c.fresh) })
	if err := s.take(ctx, drafts, logBytes); err != nil {
		return err
	}
	for i, c := range due {
		if size := drafts[i].size; size > 0 {
			c.note(s.pace, logBytes, size)
			c.failures = 0
		} else { // each try has more of the log to fold, so they get rarer
			c.logBytes, c.gap, c.failures = logBytes, s.pace.Stride<<c.failures, c.failures+1
		}
	}
	return nil
}

// dueAt returns the schedules that have no snapshot that is recent enough. Another process may have taken one.
func (s *Store) dueAt(ctx context.Context, logBytes uint64) []*Schedule {
	s.mu.Lock()
	schedules, unreadable := slices.Clone(s.schedules), maps.Clone(s.unreadable)
	s.mu.Unlock()
	return slices.DeleteFunc(schedules, func(c *Schedule) bool {
		if !c.dueAt(logBytes) {
			return true
		}
		if o, _ := s.find(ctx, c.kind); o != nil && o.ID != unreadable[c.kind] && o.LogBytes <= logBytes {
			c.note(s.pace, o.LogBytes, o.Size)
		}
		return !c.dueAt(logBytes)
	})
}
