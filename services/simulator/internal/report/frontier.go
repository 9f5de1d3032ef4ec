package report

import (
	"cmp"
	"fmt"
	"math"

	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

// wideRange is the ratio of waits beyond which a linear axis would squeeze the shorter ones together.
const wideRange = 30

// frontier plots evictions against waits, with a line through each policy's runs. It is nil if
// there was no spot job.
func frontier(summaries []figures.Summary) *chart.Plot {
	plot := &chart.Plot{Title: "Spot evictions", Height: 300}
	shortest, longest, most := math.Inf(1), 0.0, 0.0
	for _, s := range summaries {
		if s.SpotWaitMean == nil {
			continue
		}
		point := chart.Point{
			X: *s.SpotWaitMean, Y: float64(s.Evictions), Label: cmp.Or(sweptValue(s), string(s.Policy)),
		}
		point.Hint = fmt.Sprintf("%s: %s evictions, %s s", runName(s), whole(point.Y), whole(point.X))
		addToPolicy(plot, s, point)
		shortest, longest, most = min(shortest, point.X), max(longest, point.X), max(most, point.Y)
	}
	if len(plot.Series) == 0 {
		return nil
	}
	const labelRoom = 1.08
	plot.X, plot.Y = chart.Counts(longest*labelRoom, 5), chart.Counts(most*labelRoom, 6)
	plot.X.Title = "Mean spot wait, s"
	if longest > wideRange*max(shortest, 1) {
		plot.X = chart.Decades(shortest, longest)
		plot.X.Title = "Mean spot wait, s (logarithmic)"
	}
	return plot
}

func runName(s figures.Summary) string {
	if s.Setting == "" {
		return string(s.Policy)
	}
	return string(s.Policy) + ", " + s.Setting
}
