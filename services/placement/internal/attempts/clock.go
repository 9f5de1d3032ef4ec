package attempts

import (
	"time"
)

// ClockJumped says that the time has just moved forward by more than has really passed, because a
// commit was dated by a wrong clock. The jump ends no lease, and does not count as any attempt's time.
func (d *Deadlines) ClockJumped(by time.Duration) {
	d.liveness.Shift(d.Now, by)
	for _, n := range d.State.Nodes() {
		for _, a := range n.Attempts {
			if !a.Started() || a.Slots[0].Node != n.Node {
				continue
			}
			if e, some := interruption(a, d.Now.Add(-by), d.Now); some {
				e.ClockJumped = true
				d.clockJumps = append(d.clockJumps, e)
			}
		}
	}
	d.SkipClockJumps()
}

// SkipClockJumps fills the commit if it cannot finish, which keeps deadlines and rounds waiting.
func (d *Deadlines) SkipClockJumps() {
	for ; len(d.clockJumps) > 0 && !d.CommitFull(); d.clockJumps = d.clockJumps[1:] {
		e := d.clockJumps[0]
		if j := d.State.Job(e.Attempt.Job); j != nil && j.Attempt != nil && j.Attempt.ID == e.Attempt {
			d.Emit(e)
		}
	}
	d.attempts.jumping = d.HasClockJumps()
}

// HasClockJumps reports whether SkipClockJumps has something to do.
func (d *Deadlines) HasClockJumps() bool { return len(d.clockJumps) > 0 }
