package event

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// JobDeferred keeps a job out of the queue for its user, a dependency or its array's limit.
type JobDeferred struct{ Job work.JobID }

// JobAdmitted puts a deferred job at the back of the queue.
type JobAdmitted struct{ Job work.JobID }

// JobPaused lets no attempt of a job begin. Users know it as ebb hold.
type JobPaused struct {
	Job     work.JobID
	Actor   string
	Binding bool // only an admin or a manager may resume it
	// Disallowed says why the config no longer allows the job, if that is the cause of the pause.
	Disallowed string
}

// JobResumed ends a pause.
type JobResumed struct {
	Job   work.JobID
	Actor string
}

// JobUpdated amends a job's contract.
type JobUpdated struct {
	Job   work.JobID
	Actor string
	Spec  work.Spec // only what work.Spec.Amended takes
	Home  work.Pool
}

// DependenciesSet replaces those of a job, or of the array that begins with it.
type DependenciesSet struct {
	Job          work.JobID
	Actor        string
	Dependencies []work.Dependency
}

// ArrayLimitSet says how many jobs may run at once of the array that begins with a job.
type ArrayLimitSet struct {
	Job   work.JobID
	Actor string
	Limit int
}

func (JobDeferred) event()     {}
func (JobAdmitted) event()     {}
func (JobPaused) event()       {}
func (JobResumed) event()      {}
func (JobUpdated) event()      {}
func (DependenciesSet) event() {}
func (ArrayLimitSet) event()   {}

func (e JobDeferred) job() work.JobID     { return e.Job }
func (e JobAdmitted) job() work.JobID     { return e.Job }
func (e JobPaused) job() work.JobID       { return e.Job }
func (e JobResumed) job() work.JobID      { return e.Job }
func (e JobUpdated) job() work.JobID      { return e.Job }
func (e DependenciesSet) job() work.JobID { return e.Job }
func (e ArrayLimitSet) job() work.JobID   { return e.Job }
