package textbook

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
)

// A Chance is what a round of easy would make of one job. It is zero if there is no room.
type Chance struct {
	// Start has no slots unless the job would start.
	Start Start
	// Delays is the earlier job that it may not pass, although there is room. That is expected to
	// start in DueIn, and this one to run for Runs.
	Delays      *cluster.Job
	DueIn, Runs time.Duration
}

// Weigh plays a round of easy up to a job, which need not have been submitted, and starts nobody.
func (s *Scheduler) Weigh(now time.Time, j *cluster.Job) Chance {
	r := easyRound{Scheduler: s, now: now, reserved: map[*cluster.Pool]*reservation{}}
	w := s.waiting.walk()
	for e, ok := w.next(); ok && e.ID < j.ID && len(r.reserved) < len(s.state.Pools()); e, ok = w.next() {
		if e.Payer.Limiting(e.Shape) != nil {
			continue
		}
		if _, starts := r.place(e.Job); !starts {
			r.passOver(e, w)
		}
	}
	if start, ok := r.place(j); ok {
		return Chance{Start: start}
	}
	for _, pool := range s.state.Pools() {
		if held := r.reserved[pool]; held != nil && j.Accepts(pool.Name) && s.state.Affords(j, pool) && len(openTo(j, pool)) > 0 {
			return Chance{Delays: held.job, DueIn: held.dueIn, Runs: s.remaining(j, now)}
		}
	}
	return Chance{}
}
