package workerdir

import (
	"errors"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Status is first written by the agent, once it has the lock. That reserves the disk space for the exit.
func (d Dir) Status() record.File[core.Status] {
	return record.File[core.Status](d.file("status.json"))
}

// Control is first written before the supervisor starts.
func (d Dir) Control() record.File[core.Control] {
	return record.File[core.Control](d.file("control.json"))
}

type firstReleaseStop struct {
	KillAt  time.Time
	Outcome work.Outcome
	Reason  string
}

// Deliver passes a control to the worker's supervisor.
func (d Dir) Deliver(control core.Control) error {
	err := d.Control().Store(control)
	if !control.Stopping {
		return err
	}
	if order, _, _ := d.Order().Load(); order.Version == 0 {
		return errors.Join(err, d.stopFirstRelease(control.Stop))
	}
	return err
}

// stopFirstRelease passes a stop to a supervisor of the first release, which does not read the control file.
// It never puts off an earlier kill.
func (d Dir) stopFirstRelease(stop core.Stop) error {
	file, now := record.File[firstReleaseStop](d.file("stop.json")), clock.Now()
	killAt := now.WallTime(stop.Limit(now.Boot.Add(stop.Notice)))
	if earlier, found, _ := file.Load(); found && earlier.KillAt.Before(killAt) {
		return nil
	}
	return file.Store(firstReleaseStop{killAt, stop.Outcome, stop.Reason})
}
