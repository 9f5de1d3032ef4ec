package view

import (
	"slices"

	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// JobUpTo returns the highest id that names a job, up to an id, or 0. A repair or a restore skips some.
func (v *View) JobUpTo(id work.JobID) work.JobID {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.GivenUpTo(id)
}

// A Job is a copy of one as the API shows it, and whose it is.
type Job struct {
	*ebbv1.Job
	Owner    authz.Owner
	moves    []authz.Move
	Progress work.Tally
	Indexes  work.Indexes // of the array that it is, or is in
}

// Ownership returns whose the job is and was.
func (j *Job) Ownership() authz.Ownership { return authz.Ownership{Owner: j.Owner, Moves: j.moves} }

// Sees reports whether a caller may see an owner's work.
func (v *View) Sees(c authz.Caller, o authz.Owner) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.Sees(o, v.state)
}

// AsSeenBy removes from a job the attempts that it had under budgets that a caller may not see, and returns it.
func (v *View) AsSeenBy(c authz.Caller, job *Job) *ebbv1.Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.withVisibleAttempts(c, job.Job, job.Ownership())
}

func (v *View) withVisibleAttempts(c authz.Caller, job *ebbv1.Job, o authz.Ownership) *ebbv1.Job {
	job.Attempts = slices.DeleteFunc(job.GetAttempts(), func(a *ebbv1.Attempt) bool {
		return !c.Sees(o.OfAttempt(int(a.GetNumber())), v.state)
	})
	return job
}

// Job returns an unfinished or recent job, or nil.
func (v *View) Job(id work.JobID) *Job { return v.JobFrom(&v.stories, id) }

// JobFrom returns a job out of some stories, or nil.
func (v *View) JobFrom(stories *Stories, id work.JobID) *Job {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if story, ok := stories.byID.Get(id); ok {
		job := &Job{Job: v.tell(story), Owner: story.owner, moves: story.moves, Progress: progress(story.job)}
		if story.array != nil {
			job.Indexes = story.array.Indexes
		}
		return job
	}
	return nil
}

func (v *View) tell(s *story) *ebbv1.Job {
	job := proto.CloneOf(s.job)
	job.Budget = v.paths[s.owner.Budget]
	if s.array != nil {
		job.Dependencies = codec.Each(s.array.dependencies, dependency)
	}
	for _, a := range job.GetAttempts() {
		v.fittings.name(a)
	}
	return job
}

// Unfinished reports whether a job has yet to end.
func (v *View) Unfinished(id work.JobID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Job(id) != nil
}

// JobsThat returns up to a number of the jobs held here that pass a test and that a caller may see,
// from an id down. The test must not keep the job.
func (v *View) JobsThat(
	c authz.Caller, pass func(job *ebbv1.Job, budget string) bool, from work.JobID, most int,
) (jobs []*ebbv1.Job) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	v.stories.byID.Descend(from, func(_ work.JobID, s *story) bool {
		if pass(s.job, v.paths[s.owner.Budget]) && c.Sees(s.owner, v.state) {
			ownership := authz.Ownership{Owner: s.owner, Moves: s.moves}
			jobs = append(jobs, v.withVisibleAttempts(c, v.tell(s), ownership))
		}
		return len(jobs) < most
	})
	return jobs
}

// Contract returns a job that has not been submitted, as the API shows it.
func (v *View) Contract(spec work.Spec) *ebbv1.Job {
	job := contract(spec)
	job.Budget = v.BudgetPath(spec.Budget)
	return job
}

// WasOn reports whether a worker of an unfinished or recent job was placed on a node.
func (v *View) WasOn(id work.WorkerID, node work.NodeName) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	story, ok := v.stories.byID.Get(id.Attempt.Job)
	if !ok || id.Attempt.Number < 1 || id.Attempt.Number > len(story.job.GetAttempts()) {
		return false
	}
	workers := story.job.GetAttempts()[id.Attempt.Number-1].GetWorkers()
	return id.Rank < len(workers) && workers[id.Rank].GetNode() == string(node)
}

// Shows reports whether a job is unfinished or recent, and a caller may see it.
func (v *View) Shows(c authz.Caller, id work.JobID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	story, ok := v.stories.byID.Get(id)
	return ok && c.Sees(story.owner, v.state)
}
