package policy

import (
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Scheduler decides whole rounds, for a policy that is more than the four choices.
type Scheduler interface {
	// Note is shown each event of a job, once the state has folded it.
	Note(work.JobID, event.Event)
	// Round yields the jobs that get their GPUs now. Each must be carried out before the next is asked for.
	Round(now time.Time) iter.Seq[Start]
}

// A History is what a Scheduler has learnt from the log, and could not work out again from the state.
type History struct {
	// Setbacks is the work that evictions have added to each job.
	Setbacks map[work.JobID]time.Duration
	// MayPreempt is whether a job has arrived or ended since the last whole round.
	MayPreempt bool
}

// A Start is a job's slots, and the attempts that must leave for it.
type Start struct {
	Job     *cluster.Job
	Pool    *cluster.Pool
	Slots   []work.Slot
	Victims []*cluster.Attempt
}

// A Chance is what a Scheduler's round would make of one job. It is zero if there is no room.
type Chance struct {
	// Start has no slots unless the job would start.
	Start Start
	// Delays is the earlier job that it may not pass, although there is room. That is expected to
	// start in DueIn, and this one to run for Runs.
	Delays      *cluster.Job
	DueIn, Runs time.Duration
}
