package study

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Table is rows of cells, under a title and a row of headings.
type Table struct {
	Title string
	Rows  [][]string
}

// Tables returns the result for people to read: the verdicts of each mix, and then the means.
func (r Result) Tables() (tables []Table) {
	var mixes []Mix
	for _, c := range r.Cells {
		mixes = append(mixes, c.Mix)
	}
	for _, mix := range slices.Compact(mixes) {
		tables = append(tables, verdictTable(slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool {
			return c.Mix != mix
		})))
	}
	return append(tables, meanTable(r.Cells))
}

func verdictTable(cells []Cell) Table {
	seen := map[int]bool{}
	for _, c := range cells {
		for _, size := range c.Sizes {
			seen[size.MaxGPUs] = true
		}
	}
	classes, headings := slices.Sorted(maps.Keys(seen)), []string{"POLICY", "SIGMA", "RESTART"}
	for _, class := range classes {
		headings = append(headings, classHeading(class, cells[0].Mix))
	}
	t := Table{
		fmt.Sprintf("Stability of %s by GPUs per job, with the slope of log completion time against log run length",
			cells[0].Mix), [][]string{headings},
	}
	for _, c := range cells {
		row := c.label()
		for _, class := range classes {
			row = append(row, c.verdictOf(class))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func classHeading(class int, mix Mix) string {
	if mix == OwnTrace {
		return fmt.Sprint("UP TO ", class)
	}
	return strconv.Itoa(class)
}

func (c Cell) label() []string {
	cost := time.Duration(c.RestartCostSeconds * float64(time.Second))
	return []string{string(c.Policy), strconv.FormatFloat(c.Sigma, 'f', -1, 64), unit.FormatDuration(cost)}
}

func (c Cell) verdictOf(class int) string {
	switch i := slices.IndexFunc(c.Sizes, func(size SizeClass) bool { return size.MaxGPUs == class }); {
	case i < 0:
		return "-"
	case c.Sizes[i].Slope == nil:
		return "too few"
	default:
		return fmt.Sprintf("%s %.2f", c.Sizes[i].Verdict, *c.Sizes[i].Slope)
	}
}

func meanTable(cells []Cell) Table {
	t := Table{"Mean completion time in hours; in brackets where it may still grow", [][]string{
		{"MIX", "POLICY", "SIGMA", "RESTART", "VERDICT", "MEAN", "DEVIATION", "PREEMPTIONS PER JOB"},
	}}
	for _, c := range cells {
		mean, deviation := "-", "-"
		if c.Completion != nil {
			mean = fmt.Sprintf("%.2f", c.Completion.Mean)
			if c.Verdict == Unknown {
				mean = "(" + mean + ")"
			}
			if len(c.Completion.BySeed) > 1 {
				deviation = fmt.Sprintf("%.2f", c.Completion.Deviation)
			}
		}
		t.Rows = append(t.Rows, slices.Concat([]string{string(c.Mix)}, c.label(), []string{
			string(c.Verdict), mean, deviation, fmt.Sprintf("%.2f", c.PreemptionsPerJob),
		}))
	}
	return t
}
