package simulator

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/recording"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/report"
)

// Table returns the figures for people to read.
func (c *Comparison) Table() (table report.Table) {
	row := func(name string, cell func(Column) string) {
		table = append(table, append([]string{name}, codec.Each(c.Columns, cell)...))
	}
	count := func(name string, of func(Column) int) { row(name, func(c Column) string { return fmt.Sprint(of(c)) }) }
	row("", func(c Column) string { return c.Name })
	count("Jobs", func(c Column) int { return c.Jobs })
	if slices.ContainsFunc(c.Columns, func(c Column) bool { return c.LeftOut > 0 }) {
		count("Jobs refused", func(c Column) int { return c.LeftOut })
	}
	count("Jobs that ran as recorded", func(c Column) int { return c.AsRecorded })
	count("Jobs that ended", func(c Column) int { return c.Ended })
	count("Evictions for other jobs", func(c Column) int { return c.Evictions })
	count("Ended by drains, limits or lost nodes", func(c Column) int { return c.Removals })
	count("Broken guarantees", func(c Column) int { return c.BrokenGuarantees })

	for class := work.HP; class <= work.Unallocated; class++ {
		if !slices.ContainsFunc(c.Columns, func(c Column) bool { return c.ByClass[class.String()] != nil }) {
			continue
		}
		ofClass := func(name string, cell func(*recording.ClassFigures) string) {
			row(name+", "+class.String(), func(c Column) string {
				if figures := c.ByClass[class.String()]; figures != nil {
					return cell(figures)
				}
				return "-"
			})
		}
		ofClass("Mean wait", func(f *recording.ClassFigures) string { return seconds(f.WaitMean) })
		ofClass("p99 wait", func(f *recording.ClassFigures) string { return seconds(f.WaitP99) })
		ofClass("GPU-hours", func(f *recording.ClassFigures) string { return fmt.Sprintf("%.2f", f.GPUHours) })
	}

	currencies := map[string]recording.Money{}
	for _, column := range c.Columns {
		maps.Copy(currencies, column.Money)
	}
	for _, currency := range slices.Sorted(maps.Keys(currencies)) {
		row("Charged, "+currency, func(c Column) string { return c.Money[currency].Charged.String() + c.sampleMark() })
		row("Forgone, "+currency, func(c Column) string { return c.Money[currency].Forgone.String() + c.sampleMark() })
	}
	return table
}

func (c Column) sampleMark() string {
	if c.SamplePrices {
		return " (sample)"
	}
	return ""
}

func seconds(s float64) string {
	return unit.FormatDuration(time.Duration(s * float64(time.Second)).Round(time.Second))
}
