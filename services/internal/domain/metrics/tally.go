package metrics

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// shortRun bounds a slowdown, which a job of a few seconds would otherwise swamp.
const shortRun = time.Minute

// A Tally sums up some time. It is all integers, so tallies add up alike in any order.
type Tally struct {
	Idle, Fragmented, Stranded, StrandedForSpot unit.GPUTime
	DespiteFree                                 int64 // jobs times milliseconds

	Waits               Histogram
	Slowdowns           int64 // their sum, in thousandths
	Slowed              int   // the jobs that those are of
	Attempts, Evictions int

	// Of a report's last moment, so a snapshot has none.
	notStarted, despiteFreeNow int
}

func (t *Tally) hold(l level, length instant) {
	held := length.duration()
	t.Idle += l.idle.For(held)
	t.Fragmented += l.fragmented.For(held)
	t.Stranded += l.stranded.For(held)
	t.StrandedForSpot += l.strandedForSpot.For(held)
	t.DespiteFree += int64(l.despiteFree) * int64(length)
}

func (t *Tally) countAttempt(outcome work.Outcome) {
	t.Attempts++
	if outcome == work.Evicted {
		t.Evictions++
	}
}

func (t *Tally) countEnded(j *job, now instant) {
	if !j.started {
		t.Waits.add(j.age(now))
		return
	}
	t.Slowed++
	t.Slowdowns += max(1000, 1000*j.age(now).Milliseconds()/max(j.ran, shortRun).Milliseconds())
}

// countUnfinished counts a job as far as it has come.
func (t *Tally) countUnfinished(j *job, now instant) {
	if j.placed {
		t.Attempts++
	}
	if !j.started {
		t.notStarted++
		t.Waits.add(j.age(now))
	}
}

func (t *Tally) merge(other *Tally) {
	t.Idle += other.Idle
	t.Fragmented += other.Fragmented
	t.Stranded += other.Stranded
	t.StrandedForSpot += other.StrandedForSpot
	t.DespiteFree += other.DespiteFree
	t.Waits.merge(&other.Waits)
	t.Slowdowns += other.Slowdowns
	t.Slowed += other.Slowed
	t.Attempts += other.Attempts
	t.Evictions += other.Evictions
	t.notStarted += other.notStarted
	t.despiteFreeNow += other.despiteFreeNow
}
