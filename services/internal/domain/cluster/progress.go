package cluster

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cost"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Reported is what the log has of one attempt's reports.
type Reported struct {
	CheckpointedAt time.Time // zero before its first
	OnNotice       bool      // that checkpoint came after the order to stop
	Working        bool
}

// Habits are what a job's reports have shown, over all its attempts.
type Habits struct {
	Checkpoints bool          // it has reported one
	Restarted   bool          // it has said that it was working
	Restart     time.Duration // how long after its start, the last time
	Evictions   int           // of attempts that had reported a checkpoint
}

// AsVictim describes an attempt that has started to the cost model, but for the price that it pays.
func (a *Attempt) AsVictim(now time.Time) cost.Victim {
	j := a.Job
	v := cost.Victim{
		GPUs: j.GPUs(), Ran: a.Interruptions.Counted(a.StartedAt, now), Guarantee: j.Guarantee(), Resumable: j.Requeue,
		Restarted: j.Habits.Restarted, Restart: j.Habits.Restart, Evictions: j.Habits.Evictions,
	}
	if saved := a.Reported.CheckpointedAt; !saved.IsZero() {
		v.Checkpointed, v.Unsaved = true, now.Sub(saved)
	}
	return v
}

// OnNotice reports whether a time is after the attempt was told to stop.
func (a *Attempt) OnNotice(at time.Time) bool { return a.Stop != nil && !at.Before(a.Stop.NoticeAt) }

func (a *Attempt) checkpoint(e event.AttemptCheckpointed) error {
	if e.Attempt != a.ID || !a.Started() {
		return errOutOfTurn
	}
	a.Reported.CheckpointedAt, a.Reported.OnNotice = e.At, a.OnNotice(e.At)
	a.Job.Habits.Checkpoints, a.Job.Wasted = true, a.WastedBefore
	return nil
}

func (a *Attempt) beginWork(e event.AttemptBeganWork) error {
	if e.Attempt != a.ID || !a.Started() || a.Reported.Working {
		return errOutOfTurn
	}
	a.Reported.Working, a.Job.Habits.Restarted, a.Job.Habits.Restart = true, true, e.Restart
	return nil
}

// countLoss takes in what an eviction has cost a job that reports checkpoints.
func (a *Attempt) countLoss(e event.AttemptEnded) {
	switch j := a.Job; {
	case e.LostWork == nil || e.Outcome != work.Evicted:
	case a.Reported.CheckpointedAt.IsZero():
		j.Wasted = max(j.Wasted, *e.LostWork)
	default:
		j.Habits.Evictions++
	}
}
