package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

// Limits on what placement keeps in memory.
const (
	maxLiveJobs   = 2_000_000
	maxRequestIDs = 10_000_000
)

// Recall returns the job that a request got when it was first seen, or 0.
func (c *Core) Recall(now time.Time, r work.Request) work.JobID {
	c.requests.Expire(now)
	return c.requests.Recall(r.User, r.ID)
}

// Submit queues a job, or an array of them. A request that was seen before gets the job that it got then.
func (c *Core) Submit(now time.Time, r work.Request) (work.JobID, error) {
	c.reach(now)
	if id := c.Recall(now, r); id != 0 {
		return id, nil
	}
	spec, home, err := contract.Draw(c.state, r)
	indexes, _ := r.Array.Indexes.List() // none for a lone job
	switch {
	case err != nil:
		return 0, err
	case c.state.LiveJobs()+max(1, len(indexes)) > maxLiveJobs:
		return 0, refusal.Full.Errorf("the cluster has its limit of %d unfinished jobs; try again when some have ended", maxLiveJobs)
	case c.requests.Len() >= maxRequestIDs:
		return 0, refusal.Full.Errorf("the cluster has taken its limit of %d jobs in 24 hours; try again later", maxRequestIDs)
	}
	dependencies, err := c.judgeDependencies(r.Dependencies)
	if err = cmp.Or(err, c.checkRoomFor(len(indexes))); err != nil {
		return 0, err
	}
	first := event.JobSubmitted{
		Job: c.state.LastJob + 1, Spec: spec, Home: home.Name, RequestID: r.ID,
		Array: r.Array, Dependencies: dependencies, Deferred: r.Paused || slices.ContainsFunc(dependencies, unmet),
	}
	if len(indexes) == 0 {
		c.emit(first)
	} else {
		c.submitArray(first, indexes)
	}
	for id := first.Job; r.Paused && id <= c.state.LastJob; id++ {
		c.emit(event.JobPaused{Job: id, Actor: r.User})
	}
	return first.Job, nil
}

func (c *Core) submitArray(first event.JobSubmitted, indexes []int) {
	first.Place = work.ArrayPlace{ID: first.Job, Index: indexes[0], Size: len(indexes), FirstIndex: indexes[0], LastIndex: indexes[len(indexes)-1]}
	c.emit(first)
	next := event.JobSubmitted{Job: first.Job, Spec: first.Spec.Outline(), Home: first.Home, Place: first.Place}
	for _, index := range indexes[1:] {
		next.Job, next.Place.Index, next.Deferred = next.Job+1, index, first.Deferred || c.state.Batch(first.Job).Full()
		c.emit(next)
	}
}

// checkRoomFor keeps the commands on large arrays that arrive at one instant from overfilling a commit.
func (c *Core) checkRoomFor(jobs int) error {
	if jobs > 1 && c.weight+jobs > commitWeight+work.MaxArrayJobs/2 {
		return refusal.Full.Errorf("placement is busy with other large arrays; try again")
	}
	return nil
}

// CancelArray cancels every job of an array, in one commit.
func (c *Core) CancelArray(now time.Time, id work.JobID, actor string) error {
	jobs := c.state.JobsOf(work.Target{Job: id, Whole: true})
	err := c.checkRoomFor(len(jobs))
	for i := 0; err == nil && i < len(jobs); i++ {
		err = c.Cancel(now, jobs[i].ID, actor)
	}
	return err
}

// Cancel ends a job, once its workers are gone if it has any. A job that has ended stays as it is.
func (c *Core) Cancel(now time.Time, id work.JobID, actor string) error {
	c.now = now
	j := c.state.Job(id)
	switch {
	case id == 0 || id > c.state.LastJob:
		return refusal.NotFound.Errorf("there is no job %d", id)
	case j == nil || j.Cancelled:
		return nil
	}
	c.emit(event.JobCancelRequested{Job: id, Actor: actor})
	if j.Attempt != nil {
		c.stop(j.Attempt, verdict{outcome: work.Cancelled, reason: cancelledBy(actor), exitCode: work.NoExitCode})
		return nil
	}
	if j.Hold != nil {
		c.emit(event.HoldReleased{Job: id, Reason: cancelledBy(actor)})
	}
	c.emit(event.JobEnded{Job: id, Ending: work.JobCancelled, ExitCode: work.NoExitCode, Reason: cancelledBy(actor)})
	return nil
}

func cancelledBy(actor string) string { return "cancelled by " + actor }
