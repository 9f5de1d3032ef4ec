// Package expect evaluates the run-time model for one job. It estimates how long the job will run, and how far demand
// may rise during that time.
package expect

import (
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/runtimes"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const (
	// unknownRun is the least that is expected of a job that has no estimate, and none like it.
	unknownRun = time.Hour
	// minRuns is how many like jobs must have ended before they vouch for the next.
	minRuns = 3
)

// likelyRuns returns the run times that a job may have, rising. An estimate is taken to be as wrong as
// its user's last ones were, so one who always says a minute is soon not believed.
func likelyRuns(m *runtimes.Model, j *cluster.Job, into []time.Duration) []time.Duration {
	if j.Estimate == 0 {
		into = append(into, m.Runs.Of(j.Kind())...)
	} else {
		into = append(into, j.Estimate)
		for _, ratio := range m.Errors.Of(j.Kind().Guess(j.Estimate)) {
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
func Left(m *runtimes.Model, j *cluster.Job, running time.Duration, quantile float64) time.Duration {
	var buffer [runtimes.Recent + 1]time.Duration
	ran, likely := j.Ran+running, likelyRuns(m, j, buffer[:0])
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
func Within(m *runtimes.Model, j *cluster.Job) (time.Duration, bool) {
	var buffer [runtimes.Recent + 1]time.Duration
	var whole time.Duration
	if likely := likelyRuns(m, j, buffer[:0]); j.Estimate > 0 {
		whole = likely[(len(likely)-1)/2]
	} else if len(likely) >= minRuns {
		whole = likely[len(likely)-1]
	}
	return whole - j.Ran, whole > j.Ran
}

// EndsWithin returns the chance that a running job ends within some time, in two parts. The first is by its likely
// run times and its time limit. The second is the chance that it is unlike those, and ends all the same. Both are 0
// for a job of which nothing is known.
func EndsWithin(m *runtimes.Model, j *cluster.Job, running, within time.Duration) (asExpected, otherwise float64) {
	if j.TimeLimit > 0 && running+within >= j.TimeLimit+j.Notice {
		return 1, 0
	}
	var buffer [runtimes.Recent + 1]time.Duration
	ran, likely := j.Ran+running, likelyRuns(m, j, buffer[:0])
	outrun, _ := slices.BinarySearch(likely, ran+1)
	ended, _ := slices.BinarySearch(likely, ran+within+1)
	cases := float64(len(likely) - outrun + 1)
	if len(likely) > 0 && j.Estimate == 0 { // as likely to go on for as long again as not
		otherwise = float64(within) / float64(within+ran) / cases
	}
	return float64(ended-outrun) / cases, otherwise
}
