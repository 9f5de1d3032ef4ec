package core

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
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
	}
	a := j.Attempt
	next, _ := c.drainNotice(a, now)
	if !a.Started() {
		return unit.Earlier(next, c.launchDeadline(a))
	}
	if unprotected := a.ProtectedUntil(now); unprotected.After(now) {
		next = unit.Earlier(next, unprotected)
	} else if j.Class == work.Budgeted && a.SlicedAfter(now).After(now) {
		next = unit.Earlier(next, a.SlicedAfter(now))
	}
	return unit.Earlier(next, c.timeLimitAt(a, now))
}

// timeLimitAt waits after a takeover for the attempt's nodes, which may say that it has been frozen.
func (c *Core) timeLimitAt(a *cluster.Attempt, now time.Time) time.Time {
	limit := a.TimeLimitAt(now)
	if limit.IsZero() {
		return limit
	}
	return unit.Later(limit, c.liveness.awaits(a, c.state.Config.Nodes.Lease))
}

func (c *Core) renewDeadlines(at time.Time, n *cluster.Node) {
	for _, a := range n.Attempts {
		c.deadlines.Set(a.ID.Job, c.deadline(a.Job, at))
	}
}

func (c *Core) launchDeadline(a *cluster.Attempt) time.Time {
	return unit.Later(a.PlacedAt, unit.Later(c.liveness.since, c.liveness.jumpedAt)).Add(c.state.Config.Jobs.LaunchTimeout)
}

func (c *Core) meetDeadlines() {
	for id, at := c.deadlines.First(); reached(c.now, at) && !c.commitFull(); id, at = c.deadlines.First() {
		if j := c.state.Job(id); j.Attempt == nil {
			c.emit(requeue(j))
		} else {
			c.meetDeadline(j.Attempt)
		}
	}
}

func (c *Core) meetDeadline(a *cluster.Attempt) {
	switch notice, draining := c.drainNotice(a, c.now); {
	case !a.Started() && reached(c.now, c.launchDeadline(a)):
		reason := "not all workers started within " + unit.FormatDuration(c.state.Config.Jobs.LaunchTimeout)
		c.stop(a, verdict{outcome: work.LaunchFailed, reason: reason, exitCode: work.NoExitCode})
	case reached(c.now, c.timeLimitAt(a, c.now)):
		reason := "it reached its time limit of " + unit.FormatDuration(a.Job.TimeLimit)
		c.stop(a, verdict{outcome: work.TimedOut, reason: reason, exitCode: work.NoExitCode})
	case reached(c.now, notice):
		c.evictForDrain(a, draining)
	default: // Its protection has run out, which evicts nobody unless a job waits.
		c.deadlines.Set(a.ID.Job, c.deadline(a.Job, c.now))
		c.loosen(a.Nodes())
	}
}
