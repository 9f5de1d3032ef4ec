package attempts

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// leastFreeze keeps the moment between a report and the thaw that answers it out of the log.
const leastFreeze = 100 * time.Millisecond

// noteFreeze records the time that an attempt has spent frozen. A gang is held up by any one worker.
func (t *Tracker) noteFreeze(a *cluster.Attempt, workers []work.WorkerReport) {
	longest := slices.MaxFunc(workers, func(v, w work.WorkerReport) int { return cmp.Compare(v.Frozen, w.Frozen) })
	if !a.Started() || longest.Frozen-a.Frozen < leastFreeze {
		return
	}
	end := unit.Earlier(longest.ThawedAt, t.Now)
	if e, some := interruption(a, end.Add(a.Frozen-longest.Frozen), end); some {
		t.Emit(e)
	}
}

// interruption returns a period as an attempt's latest interruption, cut to the time that the attempt has left to lose.
func interruption(a *cluster.Attempt, start, end time.Time) (_ event.AttemptInterrupted, some bool) {
	length := end.Sub(start)
	if n := len(a.Interruptions); n > 0 {
		end = unit.Later(end, a.Interruptions[n-1].End())
	}
	length = min(length, a.Interruptions.Counted(a.StartedAt, end))
	e := event.AttemptInterrupted{
		Attempt: a.ID, Interruption: work.Interruption{Start: end.Add(-length), Duration: length},
	}
	return e, e.Duration >= leastFreeze
}
