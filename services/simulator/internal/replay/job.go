package replay

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/money"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/why"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Job is a job of the trace and what became of it.
type Job struct {
	*trace.Job
	Attempts []Attempt
	// Pool is where it last ran, or else where it waited.
	Pool work.Pool
	// EndedAt is nil if the run was cut off first.
	EndedAt *time.Duration
	// Foretold is the start that it was given when it first had to wait, if the run asked for that.
	Foretold *why.Start
	// Refused says why it was left out, if it was.
	Refused string

	left time.Duration // of its work, with all its workers
}

// An Attempt is one placement of a job. Its times are since the trace began.
type Attempt struct {
	Pool       work.Pool
	Nodes      []work.NodeName // by rank
	Start, End time.Duration
	Outcome    Outcome
	// Lost is the work that its eviction cost the job.
	Lost   time.Duration
	Charge money.Micros
}

// An Outcome is how a simulated attempt ended, as runs.csv spells it.
type Outcome string

// The outcomes.
const (
	Finished Outcome = "finished"
	Evicted  Outcome = "evicted"
	Running  Outcome = "running" // cut off by Until
)

// End returns when the job ended, or the horizon if it did not.
func (j *Job) End(horizon time.Duration) time.Duration {
	if j.EndedAt == nil {
		return horizon
	}
	return *j.EndedAt
}

// closeAttempt ends the job's last attempt. An eviction costs a resumable job the time since the
// attempt's last checkpoint and a restart, and any other job all that it ran.
func (j *Job) closeAttempt(at time.Duration, outcome work.Outcome, rules config.JobRules) {
	a := &j.Attempts[len(j.Attempts)-1]
	a.End, a.Outcome = at, Finished
	if outcome != work.Evicted {
		return
	}
	ran := a.End - a.Start
	switch a.Outcome = Evicted; {
	case j.NoRequeue:
		a.Lost = ran
	case rules.CheckpointEvery > 0:
		a.Lost = rules.RestartCost + ran%rules.CheckpointEvery
	default:
		a.Lost = rules.RestartCost
	}
	j.left = max(0, j.left+rescale(a.Lost-ran, len(a.Nodes), j.Workers))
}

// rescale returns how long some workers take for what others do in a time. Work scales linearly.
func rescale(d time.Duration, from, to int) time.Duration {
	if from == to {
		return d
	}
	const longest = 10 * unit.MaxDuration // short of overflowing
	return time.Duration(math.Round(min(float64(d)*float64(from)/float64(to), float64(longest))))
}

// GPUsOf returns what one of the job's attempts held.
func (j *Job) GPUsOf(a Attempt) unit.GPUs {
	if j.MinWorkers == 0 {
		return j.TotalGPUs()
	}
	return j.GPUs * unit.GPUs(len(a.Nodes))
}
