package workerdir

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// A Status is how far the worker has got.
type Status struct {
	StartedAt time.Time
	Exit      work.Exit
	ExitedAt  time.Time
	ExitCode  work.ExitCode
	Detail    string

	PastFreezes work.Freeze
	FrozenSince bootclock.Instant // zero unless it is frozen now
}

// NeverStarted returns the status of a worker that has just failed to start.
func NeverStarted(why string) Status {
	return Status{Exit: work.NeverStarted, ExitedAt: time.Now(), Detail: why}
}

// IsFrozen reports whether the worker is frozen now.
func (s Status) IsFrozen() bool { return s.FrozenSince != 0 }

// FreezeAt returns the time that the worker has spent frozen until an instant, including a freeze in progress.
func (s Status) FreezeAt(at bootclock.Instant) work.Freeze {
	if !s.IsFrozen() || at < s.FrozenSince {
		return s.PastFreezes
	}
	return work.Freeze{Frozen: s.PastFreezes.Frozen + at.Sub(s.FrozenSince), ThawedAt: at.WallTime()}
}

// EndFreeze ends the freeze in progress, if there is one.
func (s *Status) EndFreeze(at bootclock.Instant) { s.PastFreezes, s.FrozenSince = s.FreezeAt(at), 0 }

// Status is first written by the agent, once it has the lock. That reserves the disk space for the exit.
func (d Dir) Status() record.File[Status] { return record.File[Status](d.file("status.json")) }
