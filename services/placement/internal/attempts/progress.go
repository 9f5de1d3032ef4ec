package attempts

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// hasNews reports whether any of a worker's progress belongs in the log. Agents repeat it with every
// heartbeat, so what is passed over before a gang has started comes again.
func (t *Tracker) hasNews(a *cluster.Attempt, p work.Progress) bool {
	if p == (work.Progress{}) || !a.Started() {
		return false
	}
	p = noLaterThan(p, t.Now)
	return beginsWork(a, p.WorkingAt) || newCheckpoint(a, p.CheckpointedAt)
}

func beginsWork(a *cluster.Attempt, at time.Time) bool { return !at.IsZero() && !a.Reported.Working }

// newCheckpoint limits an attempt to one checkpoint in each gap, and one more on its notice.
func newCheckpoint(a *cluster.Attempt, at time.Time) bool {
	last := a.Reported
	if at.IsZero() || last.OnNotice {
		return false
	}
	return last.CheckpointedAt.IsZero() || at.Sub(last.CheckpointedAt) >= work.CheckpointGap ||
		(a.OnNotice(at) && at.After(last.CheckpointedAt))
}

func noLaterThan(p work.Progress, now time.Time) work.Progress {
	if p.CheckpointedAt.After(now) {
		p.CheckpointedAt = now
	}
	if p.WorkingAt.After(now) {
		p.WorkingAt = now
	}
	return p
}

// noteProgress records what an attempt's workers have reported. Any one of them speaks for the gang.
func (t *Tracker) noteProgress(a *cluster.Attempt, workers []work.WorkerReport) {
	var gang work.Progress
	for _, w := range workers {
		gang.CheckpointedAt, gang.WorkingAt = unit.Later(gang.CheckpointedAt, w.CheckpointedAt),
			unit.Earlier(gang.WorkingAt, w.WorkingAt)
	}
	if !t.hasNews(a, gang) {
		return
	}
	terms := a.Terms()
	if beginsWork(a, gang.WorkingAt) {
		t.Emit(event.AttemptBeganWork{
			Attempt: a.ID, Pool: terms.Pool, Organization: terms.Organization,
			Restart: max(0, gang.WorkingAt.Sub(a.StartedAt)),
		})
	}
	if newCheckpoint(a, gang.CheckpointedAt) {
		e := event.AttemptCheckpointed{
			Attempt: a.ID, At: unit.Later(gang.CheckpointedAt, a.StartedAt), Pool: terms.Pool,
			Organization: terms.Organization,
		}
		if last := a.Reported.CheckpointedAt; !last.IsZero() && !a.OnNotice(e.At) {
			e.Interval = e.At.Sub(last)
		}
		t.Emit(e)
	}
}

// reportedLoss returns the work that the cluster took from a job that reports checkpoints, or nil.
func reportedLoss(a *cluster.Attempt, run work.Run) *time.Duration {
	switch {
	case !a.Job.Habits.Checkpoints || !run.Ran() || !run.Outcome.ClustersFault():
		return nil
	case a.Reported.CheckpointedAt.IsZero():
		return new(run.Used())
	}
	return new(max(0, run.NoticeAt.Sub(a.Reported.CheckpointedAt)))
}
