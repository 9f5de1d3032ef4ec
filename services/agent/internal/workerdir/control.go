package workerdir

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// A Control is what the agent wants of a worker now. Each worker has its own lease, so that renewing the lease of
// one can never thaw another that is no longer wanted.
type Control struct {
	Renewed  bootclock.Instant // when the node sent the last report that was answered
	LeaseEnd bootclock.Instant
	Stopping bool
	Stop     Stop
}

// A Stop tells the supervisor to send the job's signal, and SIGKILL later.
type Stop struct {
	// Notice is the time between the two signals. Time spent frozen does not count.
	Notice time.Duration
	// KillBy, unless it is zero, is the latest time for SIGKILL, whether or not the worker is frozen.
	KillBy  bootclock.Instant
	Outcome work.Outcome
	Reason  string
}

// Limit returns the earlier of a time and KillBy.
func (s Stop) Limit(at bootclock.Instant) bootclock.Instant {
	if s.KillBy == 0 {
		return at
	}
	return min(at, s.KillBy)
}

// Overdue reports whether KillBy has come.
func (s Stop) Overdue(now bootclock.Instant) bool { return s.KillBy != 0 && now >= s.KillBy }

// Control is first written before the supervisor starts.
func (d Dir) Control() record.File[Control] { return record.File[Control](d.file("control.json")) }

type firstReleaseStop struct {
	KillAt  time.Time
	Outcome work.Outcome
	Reason  string
}

// StopFirstRelease passes a stop to a supervisor of the first release, which does not read the control file.
// It never puts off an earlier kill.
func (d Dir) StopFirstRelease(stop Stop) error {
	file := record.File[firstReleaseStop](d.file("stop.json"))
	killAt := stop.Limit(bootclock.Now().Add(stop.Notice)).WallTime()
	if earlier, found, _ := file.Load(); found && earlier.KillAt.Before(killAt) {
		return nil
	}
	return file.Store(firstReleaseStop{killAt, stop.Outcome, stop.Reason})
}
