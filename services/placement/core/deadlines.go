package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// deadline returns when time alone next changes something for a job, or the zero time.
func (c *Core) deadline(j *cluster.Job, now time.Time) time.Time {
	switch {
	case j == nil:
		return time.Time{}
	case j.Attempt == nil:
		return j.BackoffUntil
	case j.Attempt.Stop != nil:
		return time.Time{}
	case !j.Attempt.Started():
		return c.launchDeadline(j.Attempt)
	}
	if unprotected := j.Attempt.StartedAt.Add(j.Protection); unprotected.After(now) {
		return unit.Earlier(unprotected, timeLimit(j.Attempt))
	}
	return timeLimit(j.Attempt)
}

func (c *Core) launchDeadline(a *cluster.Attempt) time.Time {
	return unit.Later(a.PlacedAt, c.liveness.since).Add(c.state.Config.Jobs.LaunchTimeout)
}

func timeLimit(a *cluster.Attempt) time.Time {
	if a.Job.TimeLimit == 0 || !a.Started() {
		return time.Time{}
	}
	return a.StartedAt.Add(a.Job.TimeLimit)
}

func (c *Core) meetDeadlines() {
	for id, at := c.deadlines.First(); reached(c.now, at) && !c.commitFull(); id, at = c.deadlines.First() {
		j := c.state.Job(id)
		switch a := j.Attempt; {
		case a == nil:
			c.emit(event.JobRequeued{Job: id})
		case !a.Started() && reached(c.now, c.launchDeadline(a)):
			reason := "not all workers started within " + unit.FormatDuration(c.state.Config.Jobs.LaunchTimeout)
			c.stop(a, verdict{outcome: work.LaunchFailed, reason: reason, exitCode: work.NoExitCode})
		case reached(c.now, timeLimit(a)):
			reason := "it reached its time limit of " + unit.FormatDuration(j.TimeLimit)
			c.stop(a, verdict{outcome: work.TimedOut, reason: reason, exitCode: work.NoExitCode})
		default: // Its protection has run out, which evicts nobody unless a job waits.
			c.deadlines.Set(id, c.deadline(j, c.now))
			c.changed = true
		}
	}
}
