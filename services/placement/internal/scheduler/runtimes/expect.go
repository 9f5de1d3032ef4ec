package runtimes

import (
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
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
		into = append(into, m.Runs.recall(kindOf(j))...)
	} else {
		into = append(into, j.Estimate)
		for _, ratio := range m.Errors.recall(guessOf(j)) {
			into = append(into, time.Duration(min(ratio*float64(j.Estimate), float64(unit.MaxDuration))))
		}
	}
	slices.Sort(into)
	return into
}

// Median is the quantile to expect, if one must do.
const Median = 0.5

// Left returns a quantile of how much longer a job will run, if its present attempt has run so
// long. Its likely run times have equal chances, and so has a run longer than them all, which is
// as likely to go on for as long again as not.
func (m *Memory) Left(j *cluster.Job, running time.Duration, quantile float64) time.Duration {
	var buffer [recent + 1]time.Duration
	ran, likely := j.Ran+running, m.likely(j, buffer[:0])
	outrun, _ := slices.BinarySearch(likely, ran+1)
	longer := likely[outrun:]
	var left time.Duration
	switch index, beyond := math.Modf(quantile * float64(len(longer)+1)); {
	case int(index) < len(longer):
		left = longer[int(index)] - ran
	case len(likely) == 0:
		left = stretch(max(ran, unknownRun), beyond)
	default:
		longest := max(ran, likely[len(likely)-1])
		left = longest - ran + stretch(longest, beyond)
	}
	if j.TimeLimit > 0 {
		left = min(left, j.TimeLimit-running)
	}
	return max(left, time.Second)
}

// stretch returns a quantile of a heavy-tailed time with that median.
func stretch(median time.Duration, quantile float64) time.Duration {
	return time.Duration(min(float64(median)*quantile/(1-quantile), float64(unit.MaxDuration)))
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
