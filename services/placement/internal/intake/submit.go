package intake

import (
	"cmp"
	"slices"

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

var errTooManyJobs = refusal.Full.Errorf(
	"the cluster has its limit of %d unfinished jobs; try again when some have ended", maxLiveJobs)

// Recall returns the job that a request got when it was first seen, or 0.
func (in *Intake) Recall(r work.Request) work.JobID {
	in.skipDowntime(in.Now)
	in.requests.Expire(in.Now)
	return in.requests.Recall(r.User, r.ID)
}

// Submit queues a job, or an array of them. A request that was seen before gets the job that it got then.
func (in *Intake) Submit(r work.Request) (work.JobID, error) {
	if id := in.Recall(r); id != 0 {
		return id, nil
	}
	spec, home, err := contract.Draw(in.State, r)
	indexes, _ := r.Array.Indexes.List() // none for a lone job
	switch {
	case err != nil:
		return 0, err
	case in.State.LiveJobs()+max(1, len(indexes)) > maxLiveJobs:
		return 0, errTooManyJobs
	case in.requests.Len() >= maxRequestIDs:
		return 0, refusal.Full.Errorf("the cluster has taken its limit of %d jobs in 24 hours; try again later",
			maxRequestIDs)
	}
	dependencies, err := JudgeDependencies(in.State, r.Dependencies)
	if err = cmp.Or(err, in.checkRoomFor(len(indexes))); err != nil {
		return 0, err
	}
	first := event.JobSubmitted{
		Job: in.State.LastJob + 1, Spec: spec, Home: home.Name, RequestID: r.ID, Notify: r.Notify,
		Array: r.Array, Dependencies: dependencies, Deferred: r.Paused || slices.ContainsFunc(dependencies, Unmet),
	}
	if !spec.BeginAt.IsZero() || in.State.Batches.Predecessor(&spec, first.Job) != nil {
		first.Deferred = true
	}
	if len(indexes) == 0 {
		in.Emit(first)
	} else {
		in.submitArray(first, indexes)
	}
	for id := first.Job; r.Paused && id <= in.State.LastJob; id++ {
		in.Emit(event.JobPaused{Job: id, Actor: r.User})
	}
	return first.Job, nil
}

func (in *Intake) submitArray(first event.JobSubmitted, indexes []int) {
	first.Place = work.ArrayPlace{
		ID: first.Job, Index: indexes[0], Size: len(indexes), FirstIndex: indexes[0],
		LastIndex: indexes[len(indexes)-1],
	}
	in.Emit(first)
	next := event.JobSubmitted{Job: first.Job, Spec: first.Spec.Outline(), Home: first.Home, Place: first.Place}
	for _, index := range indexes[1:] {
		next.Job, next.Place.Index, next.Deferred = next.Job+1, index,
			first.Deferred || in.State.Batches.ByID(first.Job).Full()
		in.Emit(next)
	}
}

// checkRoomFor keeps the commands on large arrays that arrive at one instant from overfilling a commit.
func (in *Intake) checkRoomFor(jobs int) error {
	if jobs > 1 && !in.HasRoomForArray(jobs) {
		return refusal.Full.Errorf("placement is busy with other large arrays; try again")
	}
	return nil
}
