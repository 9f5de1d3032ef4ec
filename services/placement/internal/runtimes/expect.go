package runtimes

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

const (
	// unknownRun is the least that is expected of a job that has no estimate, and none like it.
	unknownRun = time.Hour
	// minRuns is how many like jobs must have ended before they vouch for the next.
	minRuns = 3
)

// likely returns the run times that a job may have, rising. An estimate is taken to be as wrong as
// its user's last ones were, so one who always says a minute is soon not believed.
func (m *Memory) likely(j *cluster.Job, into []time.Duration) []time.Duration {
	if j.Estimate == 0 {
		into = append(into, m.runs.recall(kindOf(j))...)
	} else {
		into = append(into, j.Estimate)
		for _, ratio := range m.errors.recall(guessOf(j)) {
			into = append(into, time.Duration(min(ratio*float64(j.Estimate), float64(unit.MaxDuration))))
		}
	}
	slices.Sort(into)
	return into
}

// Left returns how much longer a job is expected to run, if its present attempt has run so long.
// One that has outrun all that was likely is taken to be halfway.
func (m *Memory) Left(j *cluster.Job, running time.Duration) time.Duration {
	var buffer [recent + 1]time.Duration
	ran, likely := j.Ran+running, m.likely(j, buffer[:0])
	outrun, _ := slices.BinarySearch(likely, ran+1)
	left := max(ran, time.Second)
	if longer := likely[outrun:]; len(longer) > 0 {
		left = longer[len(longer)/2] - ran
	} else if len(likely) == 0 {
		left = max(left, unknownRun)
	}
	if j.TimeLimit > 0 {
		return min(left, max(time.Second, j.TimeLimit-running))
	}
	return left
}

// Within returns a time within which a waiting job can be trusted to end once it has started, if
// there is one: its estimate, or else the longest of the recent runs like it.
func (m *Memory) Within(j *cluster.Job) (time.Duration, bool) {
	var buffer [recent + 1]time.Duration
	var whole time.Duration
	if likely := m.likely(j, buffer[:0]); j.Estimate > 0 {
		whole = likely[(len(likely)-1)/2]
	} else if len(likely) >= minRuns {
		whole = likely[len(likely)-1]
	}
	return whole - j.Ran, whole > j.Ran
}
