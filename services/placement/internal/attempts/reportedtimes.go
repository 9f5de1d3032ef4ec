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
//
// Placement learns from the nodes' reports that the log's time jumped during a takeover. It may not notice a jump that
// is shorter than usualLateness until the job exits.
const (
	usualLateness = 20 * time.Second
	leastExcess   = 2 * time.Second
)

// plausible moves a worker's life into that of its attempt. How long the worker ran is all that its node
// can be sure of: the report may be late, or the node may have rebooted with another time.
func (t *Tracker) plausible(r work.WorkerReport, a *cluster.Attempt) work.WorkerReport {
	if !r.StartedAt.IsZero() && r.Exit != work.Alive {
		r = t.moved(r, max(0, a.PlacedAt.Sub(r.StartedAt)))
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

// moved returns the report of a worker that has exited, with its life moved by some time, but not into the future.
func (t *Tracker) moved(r work.WorkerReport, by time.Duration) work.WorkerReport {
	by = min(by, t.Now.Sub(r.ExitedAt))
	r.StartedAt, r.ExitedAt, r.ThawedAt = r.StartedAt.Add(by), r.ExitedAt.Add(by), r.ThawedAt.Add(by)
	return r
}

// alignExits moves the exits on a node to where the attempt's logged start says that they were, once the
// worker that started last has exited there. An ordinary exit is not moved back merely for being late.
func (t *Tracker) alignExits(a *cluster.Attempt, workers []work.WorkerReport) {
	last := lastStarted(workers)
	if _, all := lastStart(workers); !all || !a.Started() || last.Exit == work.Alive || t.jumping {
		return
	}
	by := loggedStart(a).Sub(last.StartedAt)
	switch n := len(a.Interruptions); {
	case n > 0 && a.Interruptions[n-1].End().Sub(last.ExitedAt.Add(min(0, by))) > leastExcess: // it came after the exit
		exit := a.Interruptions.After(a.StartedAt, last.ExitedAt.Sub(last.StartedAt)-last.Frozen)
		by = min(exit.Sub(last.ExitedAt), max(0, by)) // another worker's freeze did not hold this one up
	case by.Abs() <= leastExcess, by < 0 && last.Exit != work.Lost:
		return
	}
	by = keepingSideOfNotice(a, last, by)
	for rank, w := range workers {
		if w.Exit != work.Alive && a.Slots[rank].Node == a.Slots[last.Rank].Node {
			workers[rank] = t.moved(w, by)
		}
	}
}

// keepingSideOfNotice shortens a move that could change an attempt's outcome by mistake. An exit that
// answered a notice must not pass for the job's own, and a job that succeeded must not run again.
func keepingSideOfNotice(a *cluster.Attempt, w work.WorkerReport, by time.Duration) time.Duration {
	if a.Stop == nil || w.Exit != work.Exited {
		return by
	}
	switch toNotice := a.Stop.NoticeAt.Sub(w.ExitedAt); {
	case toNotice > 0 && w.ExitCode == 0:
		return min(by, toNotice-1)
	case toNotice <= 0 && by > toNotice-usualLateness:
		return max(by, toNotice)
	}
	return by
}

func lastStarted(workers []work.WorkerReport) work.WorkerReport {
	return slices.MaxFunc(workers, func(v, w work.WorkerReport) int { return v.StartedAt.Compare(w.StartedAt) })
}

// loggedStart returns when an attempt started, moved on by the jumps of the log's time that are on record.
func loggedStart(a *cluster.Attempt) time.Time {
	return a.StartedAt.Add(a.Interruptions.Total() - a.Frozen)
}

// noteOvercount takes off an attempt's time what the log counts beyond its workers' own count. That is a
// jump of the log's time which no leader saw, as at a takeover, or the delay of the report of an exit.
func (t *Tracker) noteOvercount(a *cluster.Attempt, workers []work.WorkerReport) {
	last := lastStarted(workers)
	end, least := last.ExitedAt, leastExcess
	if last.Exit == work.Alive {
		end, least = t.Now, usualLateness
	}
	if excess := last.StartedAt.Sub(loggedStart(a)); a.Started() && excess > least && !t.jumping {
		if e, some := interruption(a, end.Add(-excess), end); some {
			e.ClockJumped = true
			t.Emit(e)
		}
	}
}
