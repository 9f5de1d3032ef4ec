package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// leastFreeze keeps the moment between a report and the thaw that answers it out of the log.
const leastFreeze = 100 * time.Millisecond

// noteFreeze records the time that an attempt has spent frozen. A gang is held up by any one worker.
func (c *Core) noteFreeze(a *cluster.Attempt, workers []work.WorkerReport) {
	longest := slices.MaxFunc(workers, func(v, w work.WorkerReport) int { return cmp.Compare(v.Frozen, w.Frozen) })
	if !a.Started() || longest.Frozen-a.Frozen < leastFreeze {
		return
	}
	end := unit.Earlier(longest.ThawedAt, c.now)
	if e, some := interruption(a, end.Add(a.Frozen-longest.Frozen), end); some {
		c.emit(e)
	}
}

// interruption returns the part of a period that lies in the attempt's run, after its earlier interruptions.
func interruption(a *cluster.Attempt, start, end time.Time) (_ event.AttemptInterrupted, some bool) {
	start = unit.Later(start, a.StartedAt)
	if n := len(a.Interruptions); n > 0 {
		start = unit.Later(start, a.Interruptions[n-1].End())
	}
	e := event.AttemptInterrupted{Attempt: a.ID, Interruption: work.Interruption{Start: start, Duration: end.Sub(start)}}
	return e, e.Duration >= leastFreeze
}

// ClockJumped says that the time has just moved forward by more than has really passed, because a
// commit was dated by a wrong clock. The jump ends no lease, and does not count as any attempt's time.
func (c *Core) ClockJumped(now time.Time, by time.Duration) {
	c.reach(now)
	c.liveness.shift(now, by)
	for _, n := range c.state.Nodes() {
		for _, a := range n.Attempts {
			if !a.Started() || a.Slots[0].Node != n.Node {
				continue
			}
			if e, some := interruption(a, now.Add(-by), now); some {
				e.ClockJumped = true
				c.clockJumps = append(c.clockJumps, e)
			}
		}
	}
	c.skipClockJumps()
}

// skipClockJumps fills the commit if it cannot finish, which keeps deadlines and rounds waiting.
func (c *Core) skipClockJumps() {
	for ; len(c.clockJumps) > 0 && !c.commitFull(); c.clockJumps = c.clockJumps[1:] {
		e := c.clockJumps[0]
		if j := c.state.Job(e.Attempt.Job); j != nil && j.Attempt != nil && j.Attempt.ID == e.Attempt {
			c.emit(e)
		}
	}
}
