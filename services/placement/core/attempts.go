package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Observe takes in what a node says of its workers. A report on any attempt but a job's present
// one, or on a worker that is known to be gone, changes nothing.
func (c *Core) Observe(now time.Time, node work.NodeName, reports []work.WorkerReport) {
	c.now = now
	var news []*cluster.Attempt
	for _, r := range reports {
		j := c.state.Job(r.Attempt.Job)
		if j == nil || j.Attempt == nil || j.Attempt.ID != r.Attempt || r.Rank < 0 || r.Rank >= j.Workers || j.Attempt.Slots[r.Rank].Node != node {
			continue
		}
		known := &c.workersOf(j.Attempt)[r.Rank]
		unchanged := r.Exit == work.Alive && r.StartedAt.IsZero() == known.StartedAt.IsZero() && r.Frozen == known.Frozen
		if known.Exit != work.Alive || (unchanged && !c.hasNews(j.Attempt, r.Progress)) {
			continue
		}
		*known = c.plausible(c.excuse(r, j.Attempt.Slots[r.Rank]), j.Attempt)
		if !slices.Contains(news, j.Attempt) {
			news = append(news, j.Attempt)
		}
	}
	for _, a := range news {
		c.settle(a)
	}
}

// plausible keeps a node's clock from putting a worker's life outside that of its attempt.
func (c *Core) plausible(r work.WorkerReport, a *cluster.Attempt) work.WorkerReport {
	if !r.StartedAt.IsZero() {
		r.StartedAt = unit.Earlier(c.now, unit.Later(r.StartedAt, a.PlacedAt))
	}
	r.Progress = noLaterThan(r.Progress, c.now)
	if r.Exit != work.Alive {
		r.ExitedAt = unit.Earlier(c.now, unit.Later(r.ExitedAt, unit.Later(r.StartedAt, a.PlacedAt)))
	}
	return r
}

// workersOf returns what is known of an attempt's workers, by rank.
func (c *Core) workersOf(a *cluster.Attempt) []work.WorkerReport {
	workers := c.workers[a.ID.Job]
	if workers == nil {
		workers = make([]work.WorkerReport, len(a.Slots))
		c.workers[a.ID.Job] = workers
		c.writeOffLost(a)
	}
	return workers
}

// writeOffLost counts the attempt's workers on lost nodes as gone since the last heartbeat.
func (c *Core) writeOffLost(a *cluster.Attempt) {
	for rank, slot := range a.Slots {
		w, node := &c.workersOf(a)[rank], c.state.Node(slot.Node)
		if node.State == cluster.Lost && w.Exit == work.Alive {
			w.Rank, w.Exit, w.ExitedAt, w.Detail = rank, work.Lost, unit.Later(node.LastHeartbeat, a.PlacedAt), whyLost(node)
		}
	}
}

func whyLost(n *cluster.Node) string {
	if n.DeclaredBy != "" {
		return n.DeclaredBy + " declared the node lost"
	}
	return "the node's lease ran out"
}

// settle draws the consequences of what is known of an attempt's workers: it starts when all have
// started, stops when one has gone wrong, and ends when all are gone.
func (c *Core) settle(a *cluster.Attempt) {
	workers := c.workersOf(a)
	if at, all := lastStart(workers); all && !a.Started() {
		if a.Stop == nil || (a.Stop.Outcome != work.LaunchFailed && at.Before(a.Stop.NoticeAt)) {
			c.emit(event.AttemptStarted{Attempt: a.ID, At: at, Terms: a.Terms()})
		}
	}
	c.noteProgress(a, workers)
	c.noteFreeze(a, workers)
	own := judge(a, workers)
	if slices.ContainsFunc(workers, func(w work.WorkerReport) bool { return w.Exit == work.Alive }) {
		if own.outcome != work.Succeeded {
			c.stop(a, own)
		}
		return
	}
	endedAt := a.StartedAt
	for _, w := range workers {
		endedAt = unit.Later(endedAt, w.ExitedAt)
	}
	c.end(a, overrule(own, a, endedAt), endedAt)
}

func lastStart(workers []work.WorkerReport) (last time.Time, all bool) {
	for _, w := range workers {
		if w.StartedAt.IsZero() {
			return time.Time{}, false
		}
		last = unit.Later(last, w.StartedAt)
	}
	return last, true
}

// A verdict is why an attempt stops or ended.
type verdict struct {
	outcome  work.Outcome
	reason   string
	exitCode work.ExitCode
	noticeAt time.Time // only if the cluster is at fault
}

// judge returns what the exits so far amount to. A lost worker explains the others' failures, and
// one that never started does too; among equals the first to go is taken as the cause.
func judge(a *cluster.Attempt, workers []work.WorkerReport) verdict {
	blame := func(w work.WorkerReport) work.Exit {
		if w.Exit == work.Exited && w.ExitCode == 0 {
			return work.Alive
		}
		return w.Exit
	}
	cause := slices.MinFunc(workers, func(v, w work.WorkerReport) int {
		return cmp.Or(cmp.Compare(blame(w), blame(v)), v.ExitedAt.Compare(w.ExitedAt))
	})
	if blame(cause) == work.Alive {
		return verdict{outcome: work.Succeeded}
	}
	who := fmt.Sprintf("worker %d on %s", cause.Rank, a.Slots[cause.Rank].Node)
	switch cause.Exit {
	case work.Lost:
		return verdict{work.NodeLost, who + " was lost: " + cause.Detail, work.NoExitCode, cause.ExitedAt}
	case work.NeverStarted:
		return verdict{work.LaunchFailed, who + " could not start: " + cause.Detail, work.NoExitCode, time.Time{}}
	default:
		reason := fmt.Sprintf("%s exited with code %d", who, cause.ExitCode)
		if cause.Detail != "" {
			reason += ": " + cause.Detail
		}
		return verdict{work.Failed, reason, cause.ExitCode, time.Time{}}
	}
}

// overrule lets an order to stop decide the outcome, however the workers then exit.
func overrule(own verdict, a *cluster.Attempt, endedAt time.Time) verdict {
	order := a.Stop
	if order == nil || forestalled(own, a, endedAt) {
		return own
	}
	v := verdict{outcome: order.Outcome, reason: order.Reason, exitCode: order.ExitCode}
	if v.exitCode == work.NoExitCode {
		v.exitCode = own.exitCode
	}
	if v.outcome.ClustersFault() {
		v.noticeAt = order.NoticeAt
	}
	return v
}

// forestalled reports whether the order to stop came too late to matter: the workers had all exited
// by then, or one had been lost. A loss also explains a failure, and a missing start, since a worker
// that is not to be requeued may yet be running.
func forestalled(own verdict, a *cluster.Attempt, endedAt time.Time) bool {
	if own.outcome != work.NodeLost {
		return endedAt.Before(a.Stop.NoticeAt)
	}
	return own.noticeAt.Before(a.Stop.NoticeAt) || a.Stop.Outcome == work.Failed || !a.Started()
}

// stop tells an attempt to stop, unless it has been told before.
func (c *Core) stop(a *cluster.Attempt, why verdict) {
	if a.Stop != nil {
		return
	}
	c.emit(event.AttemptStopOrdered{
		Attempt:       a.ID,
		Outcome:       why.outcome,
		Reason:        why.reason,
		KillAt:        c.now.Add(a.Job.Notice),
		ExitCode:      why.exitCode,
		LastHeartbeat: why.noticeAt,
	})
}

func (c *Core) end(a *cluster.Attempt, why verdict, at time.Time) {
	run := work.Run{
		Attempt: a.ID, Terms: a.Terms(), Outcome: why.outcome,
		PlacedAt: a.PlacedAt, StartedAt: a.StartedAt, NoticeAt: why.noticeAt, EndedAt: unit.Later(at, why.noticeAt),
		Interruptions: a.Interruptions,
	}
	if run.Outcome == work.Evicted {
		run.Cause, run.SelfEvicted = a.Stop.Cause, a.Stop.SelfEvicted
	}
	c.emit(event.AttemptEnded{Run: run, LostWork: reportedLoss(a, run), Nodes: a.Nodes(), ExitCode: why.exitCode, Reason: why.reason})
	c.emit(c.sequel(a, why))
}

const maxDoublings = 9

// retryPause doubles with each retry, but not beyond an hour.
func retryPause(j *cluster.Job) time.Duration {
	pause := j.Retry.Backoff
	for range j.Retried {
		pause = max(pause, min(2*pause, time.Hour))
	}
	return pause
}

// sequel decides what becomes of a job whose attempt has ended.
func (c *Core) sequel(a *cluster.Attempt, why verdict) event.Event {
	j, rules := a.Job, c.state.Config.Jobs
	ended := event.JobEnded{Job: j.ID, Ending: work.JobFailed, ExitCode: why.exitCode, Reason: why.reason}
	switch {
	case why.outcome == work.Succeeded:
		ended.Ending = work.JobSucceeded
	case j.Cancelled && why.outcome != work.Failed:
		ended.Ending, ended.Reason = work.JobCancelled, cancelledBy(j.CancelledBy)
	case why.outcome == work.Failed && !j.Cancelled && j.Retried < j.Retry.Times:
		return event.JobBackedOff{Job: j.ID, Until: c.now.Add(retryPause(j)), Retry: true}
	case why.outcome == work.LaunchFailed && j.LaunchFailures < rules.LaunchTries:
		return event.JobBackedOff{Job: j.ID, Until: c.now.Add(rules.LaunchBackoff << (j.LaunchFailures - 1))}
	case why.outcome == work.LaunchFailed:
		ended.Reason = fmt.Sprintf("it failed to launch %d times: %s", j.LaunchFailures, why.reason)
	case j.QuickLosses > 1 && j.Requeue: // it may be the job itself that brings its node or supervisor down
		return event.JobBackedOff{Job: j.ID, Until: c.now.Add(rules.LaunchBackoff << min(j.QuickLosses-2, maxDoublings))}
	case why.outcome.ClustersFault() && j.Requeue, why.outcome == work.Evicted && !a.Started():
		return requeue(j)
	case why.outcome.ClustersFault():
		ended.Reason += ", and it asked not to be requeued"
	}
	return ended
}
