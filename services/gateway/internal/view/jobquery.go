package view

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A JobSummary is what can be known of a job without reading all of it.
type JobSummary struct {
	Name, User, Budget string
	State              ebbv1.State
	Class              ebbv1.Class
}

// A JobQuery picks jobs out of those that a caller may see.
type JobQuery struct {
	Caller  authz.Caller
	Summary func(JobSummary) bool
	// Details is nil if the summary decides. It must not keep the job.
	Details func(*ebbv1.Job) bool
	// OnePerArray leaves out the rest of an array once one of its jobs has been picked.
	OnePerArray bool
}

func (v *Jobs) picks(q JobQuery, r *jobRecord) bool {
	summary := JobSummary{Name: r.name, User: r.owner.User, Budget: v.paths[r.owner.Budget], State: r.state, Class: r.class}
	return q.Summary(summary) && q.Caller.Sees(r.owner.Owner, v.state) && (q.Details == nil || q.Details(r.job()))
}

// JobsThat returns up to a number of the jobs held here that a query picks, from an id down.
func (v *Jobs) JobsThat(q JobQuery, from work.JobID, most int) (jobs []*ebbv1.Job) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var listed *array
	v.records.byID.Descend(from, func(_ work.JobID, r *jobRecord) bool {
		if (listed == nil || r.array != listed) && v.picks(q, r) {
			jobs = append(jobs, v.withVisibleAttempts(q.Caller, v.show(r), r.owner))
			if q.OnePerArray {
				listed = r.array
			}
		}
		return len(jobs) < most
	})
	return jobs
}

// Candidates returns up to a number of ids, from one down, of the jobs that a query picks or that are not held here.
func (v *Jobs) Candidates(q JobQuery, from work.JobID, most int) (ids []work.JobID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for id := from; id > 0 && len(ids) < most; id = v.state.GivenUpTo(id - 1) {
		r, held := v.records.byID.Get(id)
		if held && !v.picks(q, r) {
			continue
		}
		ids = append(ids, id)
		if held && q.OnePerArray && r.array != nil {
			id = r.array.id
		}
	}
	return ids
}
