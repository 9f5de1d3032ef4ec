// Package why defines the types that describe why a job is waiting, and when it may start. Its enums have the same
// numbers as the API's enums.
package why

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Wait says in brief why a job waits.
type Wait struct {
	Obstacle Obstacle
	Reason   string
}

// An Explanation is the decision that placement would make for a job now.
type Explanation struct {
	Obstacle Obstacle
	Reason   string
	Limiting string // the path of the budget whose limit is in the way
	Pools    []Pool
	Place    *Place // nil unless it is in a queue
	Start    Start
	Victims  []Victim
	Blockers []Blocker // the last to leave first
	Quote    Quote
}

// An Obstacle is what keeps a job from starting.
type Obstacle uint8

// The obstacles.
const (
	None Obstacle = iota + 1
	Notice
	Backoff
	Limit
	Quota
	NoRoom
	Order
	NoPool
	SpendingLimit
	Paused
	Dependency
	ArrayLimit
	BeginTime
)

// A Pool is how one that could hold the job stands.
type Pool struct {
	Name  work.Pool
	Nodes Tally
	// Quota and Spot are what spot jobs may hold and do, if the job is one.
	Quota, Spot *unit.GPUs
}

// A Place is where a job is among those that wait for a pool.
type Place struct {
	Pool             work.Pool
	Position, Length int
	GPUsAhead        unit.GPUs
	Ahead            []Job // the first few
}

// A Job is what any user may know of another's.
type Job struct {
	ID     work.JobID
	Budget string
	Class  work.Class
	GPUs   unit.GPUs
}

// A Start is an estimate. The zero Start is none.
type Start struct {
	At    time.Time // the likely time
	Basis Basis
	// Late is the time by which about nine such jobs in ten have started. It is zero if At is only a lower bound.
	Late time.Time
}

// Compare is negative if s is the sooner. No estimate is later than any.
func (s Start) Compare(other Start) int {
	if s.Basis == 0 || other.Basis == 0 {
		return int(other.Basis) - int(s.Basis)
	}
	return s.At.Compare(other.At)
}

// A Basis is what an estimated start rests on.
type Basis uint8

// The bases.
const (
	ByIdleGPUs Basis = iota + 1
	ByNotice
	ByBackoff
	ByPlannedStart
	ByRunTimes
	ByLimit
	ByQuota
	ByShare
	ByRenewal
	ByBeginTime
)

// A Blocker runs where the job is expected to start.
type Blocker struct {
	Job
	// LeavesAt is when its protection or its time limit lets the job have its place. It is zero if it must end by itself.
	LeavesAt time.Time
}

// A Victim would be evicted for the job.
type Victim struct {
	Job
	LostWork time.Duration
	Broken   bool
}

// A Quote is what the job would be charged.
type Quote struct {
	Pool     work.Pool
	Hourly   money.Micros
	Total    *money.Micros // nil if the job does not say how long it runs
	Currency string
	Sample   bool
}
