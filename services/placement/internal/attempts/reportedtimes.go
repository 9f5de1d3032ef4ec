package attempts

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A report's times are as of its arrival, so a slow report makes a worker seem to have started later.
// A gateway repeats a report for up to 15 seconds while placement has no leader.
const (
	usualLateness = 20 * time.Second
	leastExcess   = 2 * time.Second
)

// plausible moves a worker's life into that of its attempt. How long the worker ran is all that its node
// can be sure of: the report may be late, or the node may have rebooted with another time.
func (t *Tracker) plausible(r work.WorkerReport, a *cluster.Attempt) work.WorkerReport {
	if !r.StartedAt.IsZero() && r.Exit != work.Alive {
		ran, earliest := max(0, r.ExitedAt.Sub(r.StartedAt)), a.PlacedAt
		if a.Started() && len(a.Slots) == 1 && loggedStart(a).Sub(r.StartedAt) > leastExcess {
			earliest = loggedStart(a)
		}
		by := unit.Earlier(t.Now, unit.Later(r.StartedAt, earliest).Add(ran)).Sub(r.ExitedAt)
		r.StartedAt, r.ExitedAt, r.ThawedAt = r.StartedAt.Add(by), r.ExitedAt.Add(by), r.ThawedAt.Add(by)
	}
	if !r.StartedAt.IsZero() {
		r.StartedAt = unit.Earlier(t.Now, unit.Later(r.StartedAt, a.PlacedAt))
	}
	r.Progress = noLaterThan(r.Progress, t.Now)
	if r.Exit != work.Alive {
		r.ExitedAt = unit.Earlier(t.Now, unit.Later(r.ExitedAt, unit.Later(r.StartedAt, a.PlacedAt)))
	}
	return r
}

// loggedStart returns when an attempt started, moved on by the jumps of the log's time that are on record.
func loggedStart(a *cluster.Attempt) time.Time {
	return a.StartedAt.Add(a.Interruptions.Total() - a.Frozen)
}

// noteOvercount takes off an attempt's time what the log counts beyond its workers' own count. That is a
// jump of the log's time which no leader saw, as at a takeover, or the delay of the report of an exit.
func (t *Tracker) noteOvercount(a *cluster.Attempt, workers []work.WorkerReport) {
	last := slices.MaxFunc(workers, func(v, w work.WorkerReport) int { return v.StartedAt.Compare(w.StartedAt) })
	end, least := last.ExitedAt, leastExcess
	if last.Exit == work.Alive {
		end, least = t.Now, usualLateness
	}
	if excess := last.StartedAt.Sub(loggedStart(a)); a.Started() && excess > least {
		if e, some := interruption(a, end.Add(-excess), end); some {
			e.ClockJumped = true
			t.Emit(e)
		}
	}
}
