package metrics

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// shortRun bounds a slowdown, which a job of a few seconds would otherwise swamp.
const shortRun = time.Minute

// A tally sums up some time. It is all integers, so tallies add up alike in any order.
type tally struct {
	idle, fragmented, stranded, strandedForSpot unit.GPUTime
	despiteFree                                 int64 // jobs times milliseconds

	waits               histogram
	slowdowns           int64 // their sum, in thousandths
	slowed              int   // the jobs that those are of
	attempts, evictions int

	// Of a report's last moment.
	notStarted, despiteFreeNow int
}

func (t *tally) hold(l level, length instant) {
	held := length.duration()
	t.idle += l.idle.For(held)
	t.fragmented += l.fragmented.For(held)
	t.stranded += l.stranded.For(held)
	t.strandedForSpot += l.strandedForSpot.For(held)
	t.despiteFree += int64(l.despiteFree) * int64(length)
}

func (t *tally) countAttempt(outcome work.Outcome) {
	t.attempts++
	if outcome == work.Evicted {
		t.evictions++
	}
}

func (t *tally) countEnded(j *job, now instant) {
	if !j.started {
		t.waits.add(j.age(now))
		return
	}
	t.slowed++
	t.slowdowns += max(1000, 1000*j.age(now).Milliseconds()/max(j.ran, shortRun).Milliseconds())
}

// countUnfinished counts a job as far as it has come.
func (t *tally) countUnfinished(j *job, now instant) {
	if j.placed {
		t.attempts++
	}
	if !j.started {
		t.notStarted++
		t.waits.add(j.age(now))
	}
}

func (t *tally) merge(other *tally) {
	t.idle += other.idle
	t.fragmented += other.fragmented
	t.stranded += other.stranded
	t.strandedForSpot += other.strandedForSpot
	t.despiteFree += other.despiteFree
	t.waits.merge(&other.waits)
	t.slowdowns += other.slowdowns
	t.slowed += other.slowed
	t.attempts += other.attempts
	t.evictions += other.evictions
	t.notStarted += other.notStarted
	t.despiteFreeNow += other.despiteFreeNow
}
