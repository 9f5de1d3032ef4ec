package report

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

// maxPoolsListed bounds the rows that each run has in the table of scheduling.
const maxPoolsListed = 16

// schedulingFigures go only where each figure has a row. The rows of a sweep are wide enough.
// Fragmentation is not among them, since alone it is at its worst in a pool that is all but full.
var schedulingFigures = []figure{
	textFigure("Stranded GPU-hours", "", func(s figures.Summary) string { return whole(s.Stranded) }),
	waitFigure("First wait, p95, s", "", func(s figures.Summary) *float64 { return s.FirstWaitP95 }),
	textFigure("Slowdown, mean", "", func(s figures.Summary) string { return optional(s.SlowdownMean, hundredths) }),
}

// tabulateScheduling gives each run a row, and under it one for each pool if there are a few.
func tabulateScheduling(summaries []figures.Summary) Table {
	table := Table{
		{
			"Run", "Fragmentation", "Stranded GPU-h", "For spot", "Despite free", "First wait", "p95", "Not started",
			"Slowdown", "Preempted",
		},
	}
	add := func(name string, s figures.Scheduling) {
		table = append(table, []string{
			name, optional(s.Fragmentation, percent), whole(s.Stranded), whole(s.StrandedForSpot),
			optional(s.WaitingDespiteFreeMean, hundredths),
			optional(s.FirstWaitMean, span), optional(s.FirstWaitP95, span), whole(float64(s.NotStarted)),
			optional(s.SlowdownMean, hundredths), optional(s.PreemptionRate, percent),
		})
	}
	byPool := !slices.ContainsFunc(summaries, func(s figures.Summary) bool {
		return len(s.Pools) < 2 || len(s.Pools) > maxPoolsListed
	})
	for _, s := range summaries {
		add(runName(s), s.Scheduling)
		if byPool {
			for _, p := range s.Pools {
				add("\u2003"+p.Pool.String(), p.Scheduling)
			}
		}
	}
	if !slices.ContainsFunc(summaries, hasSpot) {
		column := slices.Index(table[0], "For spot")
		for i, row := range table {
			table[i] = slices.Delete(row, column, column+1)
		}
	}
	return table
}

func hundredths(x float64) string { return humanize.FormatFloat("#,###.##", x) }
