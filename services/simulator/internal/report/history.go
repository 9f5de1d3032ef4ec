package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/timeline"
)

// A panel takes up to 30 kB, so these keep a report under 1 MB.
const maxPools, maxPanels = 4, 28

// A history is the charts over time: a panel for each of the first runs in each of the largest pools.
type history struct {
	Step                      string
	Pools                     []poolHistory
	PoolsLeftOut, RunsLeftOut int
}

type poolHistory struct {
	Name     work.Pool
	Capacity string
	Panels   []panel
}

// A panel is plots on one time axis.
type panel struct {
	Run   string
	Plots []chart.Plot
}

// panelParts say which plots a panel has.
type panelParts struct{ lending, occupancy bool }

func drawHistory(runs []Run, parts panelParts) (h history) {
	first := runs[0].Timeline
	pools := slices.SortedFunc(maps.Keys(first.Pools), func(a, b work.Pool) int {
		return cmp.Or(cmp.Compare(first.Pools[b].Capacity, first.Pools[a].Capacity), cmp.Compare(a, b))
	})
	pools = slices.DeleteFunc(pools, func(name work.Pool) bool { return name == work.NoGPU })
	if len(pools) == 0 || !first.From.Before(first.To) {
		return h
	}
	// Every run in fewer pools says more than a few runs in every pool.
	shownPools := min(len(pools), maxPools, max(1, maxPanels/len(runs)))
	shownRuns := min(len(runs), maxPanels)
	h = history{
		Step: unit.FormatDuration(first.Step), PoolsLeftOut: len(pools) - shownPools,
		RunsLeftOut: len(runs) - shownRuns,
	}
	for _, name := range pools[:shownPools] {
		h.Pools = append(h.Pools, poolHistory{
			name, whole(first.Pools[name].Capacity.Float()), drawPanels(name, runs[:shownRuns], parts),
		})
	}
	return h
}

// drawPanels gives the runs the same scales, so that they can be compared by eye.
func drawPanels(name work.Pool, runs []Run, parts panelParts) (panels []panel) {
	highest := map[int]float64{} // by plot
	for _, run := range runs {
		pool := run.Timeline.Pools[name]
		if pool == nil {
			continue
		}
		var plots []chart.Plot
		if parts.lending {
			plots = drawLending(run.Timeline, pool)
		}
		if parts.occupancy {
			plots = append(plots, drawOccupancy(run.Timeline, pool))
		}
		for i, plot := range plots {
			for _, series := range plot.Series {
				for _, point := range series.Points {
					if point.Y > highest[i] { // which a gap is not
						highest[i] = point.Y
					}
				}
			}
		}
		panels = append(panels, panel{runName(run.Summary), plots})
	}
	// A backlog of owner work can be many times the pool, and would flatten the rest of its plot.
	const owners, mostOfCapacity, pixelsPerTick = 0, 1.3, 20
	if parts.lending {
		highest[owners] = min(highest[owners], mostOfCapacity*runs[0].Timeline.Pools[name].Capacity.Float())
	}
	for _, p := range panels {
		for i := range p.Plots {
			p.Plots[i].Y = chart.Counts(highest[i], p.Plots[i].Height/pixelsPerTick)
		}
	}
	return panels
}

// drawOccupancy stacks the classes that held anything, from the best protected up.
func drawOccupancy(t *timeline.Timeline, pool *timeline.Pool) chart.Plot {
	colours := map[work.Class]chart.Colour{
		work.HP: chart.Purple, work.Budgeted: chart.Blue, work.Spot: chart.Green, work.Unallocated: chart.Orange,
	}
	plot := chart.Plot{Title: "Occupancy, GPUs", Height: 140, X: chart.Times(t.From, t.To)}
	below := make([]float64, len(pool.Steps))
	for class := work.HP; class <= work.Unallocated; class++ {
		if !slices.ContainsFunc(pool.Steps, func(s timeline.Step) bool { return s.Held[class] > 0 }) {
			continue
		}
		series := chart.Series{Name: class.String(), Mark: chart.Area, Colour: colours[class]}
		for i, step := range pool.Steps {
			if start := t.From.Add(time.Duration(i) * t.Step); start.Before(t.To) {
				// Rounding must not lift a full pool above its capacity, and the axis with it.
				top := min(below[i]+step.Held[class], pool.Capacity.Float())
				series.Points, below[i] = append(series.Points, chart.Point{
					X: chart.At(start.Add(t.Step / 2)), Y: top, Base: below[i],
				}), top
			}
		}
		plot.Series = append(plot.Series, series)
	}
	plot.Series = append(plot.Series, capacityLine(plot.X, pool))
	return plot
}

func capacityLine(x chart.Axis, pool *timeline.Pool) chart.Series {
	y := pool.Capacity.Float()
	return chart.Series{
		Name: "capacity", Mark: chart.Dashes, Colour: chart.Ink,
		Points: []chart.Point{{X: x.Min, Y: y}, {X: x.Max, Y: y}},
	}
}

func drawLending(t *timeline.Timeline, pool *timeline.Pool) []chart.Plot {
	series := func(name string, mark chart.Mark, colour chart.Colour, span func(timeline.Step) (base, y float64)) []chart.Series {
		s, empty := chart.Series{Name: name, Mark: mark, Colour: colour}, true
		for i, step := range pool.Steps {
			base, y := span(step)
			middle := t.From.Add(time.Duration(i)*t.Step + t.Step/2)
			s.Points, empty = append(s.Points, chart.Point{
				X: chart.At(middle), Y: y, Base: base, Width: t.Step.Seconds(),
			}), empty && math.IsNaN(y)
		}
		if empty {
			return nil
		}
		return []chart.Series{s}
	}
	x, capacity := chart.Times(t.From, t.To), pool.Capacity.Float()
	quota := series("quota", chart.Line, chart.Blue, func(s timeline.Step) (_, _ float64) { return 0, gpus(s.Quota) })
	if !slices.ContainsFunc(pool.Steps, func(s timeline.Step) bool { return gpus(s.Quota) < capacity }) {
		quota = nil // it limits nothing, and would flatten the plots that share its scale
	}
	return []chart.Plot{
		{Title: "Owners, GPUs", Height: 160, X: x.Unlabelled(), Series: slices.Concat(
			series("peak", chart.Line, chart.Grey, func(s timeline.Step) (_, _ float64) { return 0, peak(s) }),
			series("forecast band", chart.Area, chart.Sky, func(s timeline.Step) (_, _ float64) {
				return gpus(s.BandLow), gpus(s.BandHigh)
			}),
			series("demand", chart.Line, chart.Ink, func(s timeline.Step) (_, _ float64) {
				return 0, gpus(s.OwnerDemand)
			}),
			[]chart.Series{capacityLine(x, pool)},
		)},
		{Title: "Spot, GPUs", Height: 100, X: x.Unlabelled(), Series: slices.Concat(
			series("in use", chart.Area, chart.Green, func(s timeline.Step) (_, _ float64) { return 0, gpus(s.Spot) }),
			quota,
		)},
		{Title: "Spot evictions", Height: 64, X: x, Series: slices.Concat(
			series("after the guarantee", chart.Bar, chart.Grey, func(s timeline.Step) (_, _ float64) {
				return float64(s.Broken), float64(s.Evictions)
			}),
			series("guarantee broken", chart.Bar, chart.Red, func(s timeline.Step) (_, _ float64) {
				return 0, float64(s.Broken)
			}),
		)},
	}
}

// gpus leaves a gap where there was no sample.
func gpus(m timeline.Mean) float64 {
	if value, sampled := m.Value(); sampled {
		return value.Float()
	}
	return math.NaN()
}

func peak(s timeline.Step) float64 { return max(s.PeakDemand.Float(), gpus(s.OwnerDemand)) }
