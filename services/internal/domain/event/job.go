package event

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/runtimes"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// JobSubmitted queues a new job.
type JobSubmitted struct {
	Job       work.JobID
	Spec      work.Spec
	Home      work.Pool // where it counts as demand while it waits
	RequestID string
	Notify    *work.Notify // nil if its user's own settings apply

	// An array's first job has the Spec, Array and Dependencies of all. The others have the Spec's outline.
	Place        work.ArrayPlace
	Array        work.Array
	Dependencies []work.Dependency
	Deferred     bool // it begins outside the queue
}

// Follows reports whether the job takes its contract from the first of its array.
func (e JobSubmitted) Follows() bool { return e.Place.ID != 0 && e.Place.ID != e.Job }

// JobCancelRequested says that the job will not run again.
type JobCancelRequested struct {
	Job   work.JobID
	Actor string
}

// JobBackedOff keeps a job that failed, or keeps being lost, out of the queue for a while.
type JobBackedOff struct {
	Job   work.JobID
	Until time.Time
	Retry bool // its command failed, and this uses up a retry
}

// JobRequeued puts a job back in the queue.
type JobRequeued struct{ Job work.JobID }

// JobEnded is the last that placement says of a job, unless the job is reopened.
type JobEnded struct {
	Job      work.JobID
	Ending   work.Ending
	ExitCode work.ExitCode
	Reason   string
	// Reopenable says that it failed, and that a JobReopened may follow within the requeue window.
	Reopenable bool
}

// A Basis gives the revisions that a decision was made under.
type Basis struct{ Config, Quota, CostModel uint64 }

// StartPlanned keeps nodes for a job that must wait for attempts to leave, in place of any that
// were kept for it before.
type StartPlanned struct {
	Job       work.JobID
	KeptNodes []work.KeptNode
	DueAt     time.Time
	Displaces []work.AttemptID
	Estimated bool // DueAt rests on how long jobs are expected to run
}

// PlannedStartDropped leaves a job waiting without its planned start.
type PlannedStartDropped struct {
	Job    work.JobID
	Reason string
}

// EvictionDeferred has an owner's job wait before it evicts spot work, because running jobs are likely to end soon.
type EvictionDeferred struct {
	Job     work.JobID
	Until   time.Time
	Victims int // that it would have evicted
}

// HoldPlaced keeps slots for a job until the attempts that are leaving them have gone.
type HoldPlaced struct {
	Job      work.JobID
	Slots    []work.Slot
	Basis    Basis
	Cost     money.Micros
	NextBest money.Micros // NoAlternative if there was none
	// NextBestVictims are the first MaxNextBestVictims that the next best choice would have evicted.
	NextBestVictims []work.AttemptID
	Debug           bool
	MinRuntime      time.Duration // as in AttemptPlaced
}

// MaxNextBestVictims keeps the record of a choice that was not made brief.
const MaxNextBestVictims = 16

// NoAlternative stands for the cost of a choice that did not exist.
const NoAlternative money.Micros = -1

// HoldReleased puts a job back in the queue without its having been placed.
type HoldReleased struct {
	Job    work.JobID
	Reason string
}

// AttemptPlaced gives a job a slot for each worker, and ends its hold if it had one.
type AttemptPlaced struct {
	Attempt work.AttemptID
	Slots   []work.Slot
	Basis   Basis
	Debug   bool
	Port    work.Port // on the node of its first worker
	// MinRuntime is that of a budgeted attempt, and may be less than its job asked for. It is 0 in older logs.
	MinRuntime time.Duration
}

// AttemptStarted says that all of an attempt's workers are running.
type AttemptStarted struct {
	Attempt work.AttemptID
	At      time.Time
	Terms   work.Terms
}

// AttemptEvicted gives an attempt notice to leave, mostly to make room for a job.
type AttemptEvicted struct {
	Attempt  work.AttemptID
	For      work.JobID // 0 if it is for no job, as for a drain
	Cause    work.Cause
	Reason   string
	KillAt   time.Time
	Broken   bool
	LostWork time.Duration
	Cost     money.Micros
	// Broken is of a guarantee, and MinRuntimeBroken of a minimum runtime. Refunded says that the attempt's time is
	// given back to its budget.
	MinRuntimeBroken, Refunded bool
}

// AttemptStopOrdered tells an attempt to stop for a reason other than eviction.
type AttemptStopOrdered struct {
	Attempt       work.AttemptID
	Outcome       work.Outcome
	Reason        string
	KillAt        time.Time
	ExitCode      work.ExitCode // of the worker whose failure stops the rest
	LastHeartbeat time.Time     // of the node that was lost
}

// NoticeShortened brings the kill of an attempt that has its notice forward.
type NoticeShortened struct {
	Attempt work.AttemptID
	KillAt  time.Time
	Actor   string // the admin who forced it; empty for a drain's deadline
}

// IdlenessChanged says that a budgeted attempt has left its GPUs idle for long, or uses them again.
type IdlenessChanged struct {
	Attempt  work.AttemptID
	Idleness work.Idleness
	Deadline time.Time // when it loses its protection, or lost it; zero once it is busy
}

// AttemptEnded says that all of an attempt's workers are gone.
type AttemptEnded struct {
	work.Run
	// LostWork is by its reports. It is nil unless the cluster took it back from a job that reports checkpoints.
	LostWork *time.Duration
	Nodes    []work.NodeName
	ExitCode work.ExitCode
	Reason   string
	// NodeAtFault is whether a node was the cause of its failure to launch, which then costs the job no try.
	NodeAtFault bool
	// RunTime is nil if it never ran, or if the cluster cut it short, which says nothing of how long the job is.
	RunTime *runtimes.Sample
}

func (JobSubmitted) event()        {}
func (JobCancelRequested) event()  {}
func (JobBackedOff) event()        {}
func (JobRequeued) event()         {}
func (JobEnded) event()            {}
func (StartPlanned) event()        {}
func (PlannedStartDropped) event() {}
func (EvictionDeferred) event()    {}
func (HoldPlaced) event()          {}
func (HoldReleased) event()        {}
func (AttemptPlaced) event()       {}
func (AttemptStarted) event()      {}
func (AttemptEvicted) event()      {}
func (AttemptStopOrdered) event()  {}
func (NoticeShortened) event()     {}
func (IdlenessChanged) event()     {}
func (AttemptEnded) event()        {}

func (e JobSubmitted) job() work.JobID        { return e.Job }
func (e JobCancelRequested) job() work.JobID  { return e.Job }
func (e JobBackedOff) job() work.JobID        { return e.Job }
func (e JobRequeued) job() work.JobID         { return e.Job }
func (e JobEnded) job() work.JobID            { return e.Job }
func (e StartPlanned) job() work.JobID        { return e.Job }
func (e PlannedStartDropped) job() work.JobID { return e.Job }
func (e EvictionDeferred) job() work.JobID    { return e.Job }
func (e HoldPlaced) job() work.JobID          { return e.Job }
func (e HoldReleased) job() work.JobID        { return e.Job }
func (e AttemptPlaced) job() work.JobID       { return e.Attempt.Job }
func (e AttemptStarted) job() work.JobID      { return e.Attempt.Job }
func (e AttemptEvicted) job() work.JobID      { return e.Attempt.Job }
func (e AttemptStopOrdered) job() work.JobID  { return e.Attempt.Job }
func (e NoticeShortened) job() work.JobID     { return e.Attempt.Job }
func (e IdlenessChanged) job() work.JobID     { return e.Attempt.Job }
func (e AttemptEnded) job() work.JobID        { return e.Attempt.Job }
