package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

// endDeferrals admits the jobs that nothing restrains any more, and ends those whose dependency can
// never be met. An end may doom others, so a long chain goes on in the next commit.
func (c *Core) endDeferrals() {
	for j := c.state.NextDeferred(); j != nil && !c.commitFull(); j = c.state.NextDeferred() {
		if doom := j.Batch.Doom; doom != nil {
			c.emit(event.JobEnded{Job: j.ID, Ending: work.JobFailed, ExitCode: work.NoExitCode, Reason: doomReason(doom)})
		} else {
			c.emit(event.JobAdmitted{Job: j.ID})
		}
	}
}

func doomReason(d *work.Dependency) string {
	return fmt.Sprintf("its dependency failed: it needs %s, which can no longer happen", d)
}

// requeue is for a job that is outside the queue, and would like to go back.
func requeue(j *cluster.Job) event.Event {
	if j.Restrained() {
		return event.JobDeferred{Job: j.ID}
	}
	return event.JobRequeued{Job: j.ID}
}

// keepBack defers a job that is in the queue or has a hold. Any other meets its restraint when it is requeued.
func (c *Core) keepBack(j *cluster.Job, reason string) {
	if j.Hold != nil {
		c.emit(event.HoldReleased{Job: j.ID, Reason: reason})
	}
	if j.Reservation != nil {
		c.emit(event.ReservationDropped{Job: j.ID, Reason: reason})
	}
	if j.Queued() {
		c.emit(event.JobDeferred{Job: j.ID})
	}
}

// restraint says why a job is deferred.
func restraint(j *cluster.Job) (why.Obstacle, string) {
	switch b := j.Batch; {
	case j.Pause != nil && j.Pause.Disallowed != "":
		return why.Paused, fmt.Sprintf("held because %s, until the config allows the job again", j.Pause.Disallowed)
	case j.Pause != nil && j.Pause.Binding:
		return why.Paused, fmt.Sprintf("held by %s, until an admin or a manager releases it", j.Pause.Actor)
	case j.Pause != nil:
		return why.Paused, fmt.Sprintf("held by %s, until ebb release %s", j.Pause.Actor, j.Place.Name(j.ID))
	case b.Doom != nil:
		return why.Dependency, doomReason(b.Doom)
	case len(b.Awaits) > 1:
		return why.Dependency, fmt.Sprintf("it waits for %s, and for %d more", b.Awaits[0], len(b.Awaits)-1)
	case len(b.Awaits) == 1:
		return why.Dependency, fmt.Sprintf("it waits for %s", b.Awaits[0])
	case b.Full():
		return why.ArrayLimit, fmt.Sprintf("array %d is at its limit of %d at once", b.ID, b.Array.Limit)
	}
	return why.Order, "it is about to join the queue"
}

func (c *Core) imagineRestraints(j *cluster.Job, r work.Request) error {
	dependencies, err := c.judgeDependencies(r.Dependencies)
	j.Batch = &cluster.Batch{Awaits: slices.DeleteFunc(dependencies, func(d work.Dependency) bool { return !unmet(d) })}
	if i := slices.IndexFunc(j.Batch.Awaits, func(d work.Dependency) bool { return d.Fulfilment == work.Impossible }); i >= 0 {
		j.Batch.Doom = &j.Batch.Awaits[i]
	}
	if r.Paused {
		j.Pause = &event.JobPaused{Actor: r.User}
	}
	return err
}

// An Actor is who gives an order about jobs.
type Actor struct {
	Name    string
	Manages bool // as an admin, or as a manager of the jobs' budget
}

// unfinished returns the jobs that an order is for.
func (c *Core) unfinished(t work.Target) ([]*cluster.Job, error) {
	jobs := c.state.JobsOf(t)
	if len(jobs) == 0 {
		return nil, refusal.Unfit.Errorf("it has ended, so nothing about it can change")
	}
	return jobs, c.checkRoomFor(len(jobs))
}

// Pause lets no attempt of some jobs begin. A pause by anyone but their user binds the user.
func (c *Core) Pause(now time.Time, t work.Target, by Actor) error {
	c.reach(now)
	jobs, err := c.unfinished(t)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if binding := by.Name != j.User; j.Pause == nil || j.Pause.Disallowed != "" || (binding && !j.Pause.Binding) {
			c.emit(event.JobPaused{Job: j.ID, Actor: by.Name, Binding: binding})
			c.keepBack(j, "it was held by "+by.Name)
		}
	}
	return nil
}

// Unpause ends the pauses of some jobs, all or none.
func (c *Core) Unpause(now time.Time, t work.Target, by Actor) error {
	c.reach(now)
	jobs, err := c.unfinished(t)
	if err != nil {
		return err
	}
	jobs = slices.DeleteFunc(jobs, func(j *cluster.Job) bool { return j.Pause == nil })
	for _, j := range jobs {
		if disallowed := contract.Disallowed(c.state, j); disallowed != "" {
			return refusal.Unfit.Errorf("job %s stays held, because %s; change the config or the job, or cancel it", j.Place.Name(j.ID), disallowed)
		}
		if j.Pause.Binding && !by.Manages {
			return refusal.Denied.Errorf("job %s was held by %s; only an admin or a manager of its budget may release it", j.Place.Name(j.ID), j.Pause.Actor)
		}
	}
	for _, j := range jobs {
		c.emit(event.JobResumed{Job: j.ID, Actor: by.Name})
	}
	return nil
}
