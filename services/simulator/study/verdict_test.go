package study

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// samples are of one seed, in which small jobs always take an hour and rare large ones as long as is given.
func samples(largeHours ...float64) (all []sample) {
	jobs := 10_000
	for _, hours := range largeHours {
		small, large := tally{jobs: jobs, hours: float64(jobs)}, tally{
			jobs: jobs / 500, hours: hours * float64(jobs/500),
		}
		both := tally{jobs: small.jobs + large.jobs, hours: small.hours + large.hours}
		all = append(all, sample{jobs, []*outcome{{bySize: map[int]tally{allSizes: both, 1: small, 64: large}}}})
		jobs *= growth
	}
	return all
}

func TestACellIsAsBadAsItsWorstSize(t *testing.T) {
	for _, c := range []struct {
		largeHours []float64
		want       Verdict
	}{
		{[]float64{2, 2.1}, Stable},
		{[]float64{2, 4}, Unknown},
		{[]float64{2, 4, 4.2}, Stable},
		{[]float64{2, 4, 16}, Diverges},
		{[]float64{2, 8}, Diverges},
	} {
		var cell Cell
		cell.judge(samples(c.largeHours...))
		small, large := cell.Sizes[0], cell.Sizes[1]
		if cell.Verdict != c.want || large.Verdict != c.want || small.Verdict != Stable || *cell.Slope > stableSlope {
			t.Errorf("%v gives %+v, expected that the large jobs alone make it %s", c.largeHours, cell, c.want)
		}
		if hidden := c.want == Diverges; (cell.Completion == nil) != hidden || (large.Completion == nil) != hidden {
			t.Errorf("%v, which is %s, has the means %v and %v",
				c.largeHours, c.want, cell.Completion, large.Completion)
		} else if !hidden && math.Abs(large.Completion.Mean-c.largeHours[1]) > 1e-9 {
			t.Errorf("%v has the mean %g, expected that of the second length", c.largeHours, large.Completion.Mean)
		}
	}
}

func TestEachErrorModelIsUnbiasedAsItsNameSays(t *testing.T) {
	for model, want := range map[ErrorModel]struct{ mean, median float64 }{
		MeanUnbiased:   {1, math.Exp(-0.5)},
		MedianUnbiased: {math.Exp(0.5), 1},
	} {
		jobs := slices.Repeat([]trace.Job{{Duration: time.Hour}}, 50_000)
		model.misjudge(jobs, 1, 1)
		var hours []float64
		var mean float64
		for _, j := range jobs {
			hours, mean = append(hours, j.Estimate.Hours()), mean+j.Estimate.Hours()/float64(len(jobs))
		}
		slices.Sort(hours)
		if median := hours[len(hours)/2]; math.Abs(mean/want.mean-1) > 0.02 || math.Abs(median/want.median-1) > 0.02 {
			t.Errorf("%s has the mean %.3f and the median %.3f, expected %+v", model, mean, median, want)
		}
	}
}
