package cost

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// MaxRestart is the most that a job is believed to take from its start until it is working.
const MaxRestart = 15 * time.Minute

// fullCredit is the number of evictions after which a job that reports is dearer than a like silent one.
const fullCredit = 4

// A Victim is what the model needs to know of a running attempt.
type Victim struct {
	GPUs       unit.GPUs
	Ran        time.Duration
	Guarantee  time.Duration
	PerGPUHour money.Micros // what it pays
	Resumable  bool

	// The rest comes from its job's reports.
	Checkpointed bool          // in this attempt
	Unsaved      time.Duration // since that checkpoint
	Restarted    bool          // in any attempt
	Restart      time.Duration // from that start until it was working
	Evictions    int           // of attempts that had reported a checkpoint
}

// Interval returns how long the pool's jobs may be expected to go between checkpoints.
func (t Terms) Interval() time.Duration { return max(t.CheckpointEvery, t.ReportedEvery) }

// Overdue returns how long a report of a checkpoint is believed to be the last. After that the job
// counts as silent, so that it gains nothing lasting by ceasing to report.
//
// Ebb cannot verify a report. By timing false reports, a job can claim at most this much lost work, plus MaxRestart for
// its restart.
func (t Terms) Overdue() time.Duration { return 2 * t.Interval() }

func (t Terms) believes(v Victim) bool {
	return v.Resumable && v.Checkpointed && v.Unsaved < t.Overdue()
}

// LostWork returns the progress since the victim's last checkpoint. A job that will not resume
// loses it all, and a silent one is taken to checkpoint at the cluster's default interval.
func (t Terms) LostWork(v Victim) time.Duration {
	switch {
	case !v.Resumable:
		return v.Ran
	case t.believes(v):
		return v.Unsaved
	case t.CheckpointEvery == 0:
		return 0
	case v.Checkpointed:
		return v.Unsaved % t.CheckpointEvery
	}
	return v.Ran % t.CheckpointEvery
}

// RestartOf returns how long the victim will take from its next placement until it is working.
func (t Terms) RestartOf(v Victim) time.Duration {
	if !v.Restarted {
		return t.Restart
	}
	return t.Launch + min(v.Restart, MaxRestart)
}

// Credit is counted as lost work of a job that reports, for the evictions that it has borne. Being
// cheap to evict would otherwise make it the victim every time. It lifts the lost work no higher
// than a silent job's can go.
func (t Terms) Credit(v Victim) time.Duration {
	if !t.believes(v) {
		return 0
	}
	earned := t.CheckpointEvery / fullCredit * time.Duration(min(v.Evictions, fullCredit))
	return max(0, min(earned, t.CheckpointEvery-v.Unsaved))
}

// Of returns what evicting the victim costs.
func (t Terms) Of(v Victim) money.Micros {
	total := t.Eviction + t.LostGPUHour.For(v.GPUs, t.LostWork(v)+t.Credit(v)+t.RestartOf(v))
	if v.Ran < v.Guarantee {
		total += t.BrokenGuarantee + v.PerGPUHour.For(v.GPUs, v.Ran)
	}
	return total
}
