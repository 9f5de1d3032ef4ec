// Package rise forecasts how far demand will rise above its current level.
//
// It forecasts the rise instead of the level, because the current level is known exactly when a job is admitted. Its
// quantiles come from observed demand, because demand arrives in bursts that do not fit a normal distribution.
package rise

import (
	"slices"
	"sort"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const (
	// Memory is how long a past rise counts: four weeks, so that each weekday counts the same.
	Memory = 28 * unit.Day
	// maxWindows bounds the evidence when points are frequent.
	maxWindows = 20_000
)

// A Point is demand at one time, and its peak since the point before.
type Point struct {
	At          time.Time
	Level, Peak unit.GPUs
}

// A Window is one horizon's length of demand, with a note that was made when it began.
type Window[Note any] struct {
	From time.Time
	Rise unit.GPUs
	Note Note

	level unit.GPUs
	seen  bool // whether any point fell within it
}

// Windows measures the rise that followed each point.
type Windows[Note any] struct {
	Horizon time.Duration
	// Closed are those within Memory whose horizon has passed, oldest first.
	Closed []Window[Note]
	open   []Window[Note]
}

// Advance takes in a point, and returns the windows that it closes and those that are forgotten.
func (ws *Windows[Note]) Advance(p Point) (closed, forgotten []Window[Note]) {
	for i := range ws.open {
		// A window shorter than the time between points is judged by the next point.
		w := &ws.open[i]
		if age := p.At.Sub(w.From); age <= ws.Horizon+ws.Horizon/100 ||
			(!w.seen && age <= 2*max(ws.Horizon, time.Hour)) {
			w.Rise, w.seen = max(w.Rise, p.Peak-w.level), true
		}
	}
	before := len(ws.Closed)
	for ; len(ws.open) > 0 && p.At.Sub(ws.open[0].From) >= ws.Horizon; ws.open = ws.open[1:] {
		if ws.open[0].seen { // one that fell into an outage is no evidence of calm
			ws.Closed = append(ws.Closed, ws.open[0])
		}
	}
	old := max(0, len(ws.Closed)-maxWindows)
	for old < len(ws.Closed) && p.At.Sub(ws.Closed[old].From) > Memory {
		old++
	}
	closed, forgotten, ws.Closed = ws.Closed[before:], ws.Closed[:old], ws.Closed[old:]
	return closed, forgotten
}

// Open begins a window at the point that was last taken in.
func (ws *Windows[Note]) Open(p Point, note Note) {
	ws.open = append(ws.open, Window[Note]{From: p.At, Note: note, level: p.Level})
}

// A distribution is some values, sorted.
type distribution []float64

func (d *distribution) add(x float64) { *d = slices.Insert(*d, sort.SearchFloat64s(*d, x), x) }

func (d *distribution) remove(x float64) {
	i := sort.SearchFloat64s(*d, x)
	*d = slices.Delete(*d, i, i+1)
}

func (d distribution) quantile(p float64) float64 {
	if len(d) == 0 {
		return 0
	}
	return d[int(p*float64(len(d)))]
}
