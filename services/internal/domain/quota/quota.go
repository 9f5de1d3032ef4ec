// Package quota defines the spot quota, which says how many of a pool's idle GPUs spot jobs must leave free for owner
// jobs. The quota allocator publishes the quota, and the placement service evaluates it.
//
// The quota is expressed as headroom above the current owner demand, instead of as a fixed number of GPUs. So the GPUs
// that spot jobs may borrow follow demand at once, without waiting for the next refresh. See limit.go for the limit
// that each policy applies to one job.
package quota

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// cautiousShare of a pool is kept back, at the least, once its quota has expired.
const cautiousShare = 0.1

// A Quota holds a pool's allowances. The zero Quota, which stands until the first is published,
// has no headroom.
type Quota struct {
	Revision         uint64
	Pool             work.Pool
	LedgerPosition   uint64
	ForecastRevision uint64
	ExpiresAt        time.Time
	Allowances       []Allowance // by rising guarantee
	Feedback         Feedback
	// Scale is the factor that feedback has come to under the gfs and reactive policies.
	Scale       float64
	ScaleFellAt time.Time
	// Lasting is the part of the correction that is carried to the next quota. Below zero it is a credit.
	Lasting unit.GPUs
}

// An Allowance is the headroom for jobs with one guarantee.
type Allowance struct {
	Guarantee time.Duration
	Steps     []Step // by rising wait; the first is for no wait
	// Correction is the part of the first step's headroom that feedback added.
	Correction unit.GPUs
	// Limit is what the gfs and reactive policies lend. They have no steps.
	Limit unit.GPUs
}

// A Step is the headroom for a job that has waited at least so long.
type Step struct {
	Waited   time.Duration
	Headroom unit.GPUs
}

// Feedback is what became of a pool's spot work within a recent window.
type Feedback struct {
	Window      time.Duration
	Attempts    int // that ended
	Evictions   int
	Broken      int // the evictions inside a guarantee
	BrokenGPUs  unit.GPUs
	LongestWait time.Duration
}

// BacklogWait is the wait of a spot job that shows a standing backlog.
const BacklogWait = 2 * time.Hour

// Expired reports whether the quota is too old to trust.
func (q *Quota) Expired(now time.Time) bool { return q.Revision != 0 && !now.Before(q.ExpiresAt) }

// Allowance returns that of the shortest guarantee that covers the one given, or else the longest.
func (q *Quota) Allowance(guarantee time.Duration) (found Allowance) {
	for _, found = range q.Allowances {
		if found.Guarantee >= guarantee {
			break
		}
	}
	return found
}

// Headroom returns what a job that has been waiting since some time must leave free in a pool of
// that capacity, and when that will next ease: the zero time if it will not.
func (q *Quota) Headroom(
	now, since time.Time, guarantee time.Duration, capacity unit.GPUs,
) (headroom unit.GPUs, eases time.Time) {
	steps := q.Allowance(guarantee).Steps
	if len(steps) > 0 && q.Expired(now) {
		return max(steps[0].Headroom, capacity.Scale(cautiousShare)/unit.GPU*unit.GPU), time.Time{}
	}
	for _, step := range steps {
		if now.Sub(since) < step.Waited {
			return headroom, since.Add(step.Waited)
		}
		headroom = step.Headroom
	}
	return headroom, time.Time{}
}
