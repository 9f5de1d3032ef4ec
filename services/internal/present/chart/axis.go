package chart

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

// An Axis maps values to places along one side of a plot. Values beyond it are drawn at its ends.
type Axis struct {
	Title       string // shown for X; a plot's title says what Y is
	Min, Max    float64
	Logarithmic bool
	Ticks       []Tick
}

// A Tick is a grid line.
type Tick struct {
	Value float64
	Label string
}

// Counts returns an axis from zero to a round number that is at least the highest value, in at
// most so many whole steps.
func Counts(highest float64, steps int) Axis {
	step := 1.0
	for i := 0; step*float64(steps) < highest; i++ {
		step *= []float64{2, 2.5, 2}[i%3] // 1, 2, 5, 10, ...
	}
	a := Axis{Max: step * max(1, math.Ceil(highest/step))}
	for value := 0.0; value <= a.Max; value += step {
		a.Ticks = append(a.Ticks, Tick{value, humanize.Commaf(value)})
	}
	return a
}

// Percents is Counts for values that are in percent.
func Percents(highest float64, steps int) Axis {
	a := Counts(highest, steps)
	for i := range a.Ticks {
		a.Ticks[i].Label += "%"
	}
	return a
}

// Categories returns an axis on which the nth name has the value n. It labels as many as fit a
// narrow screen, and cuts long ones short.
func Categories(names []string) Axis {
	const letters = 42 // across the axis
	labelled := min(len(names), maxLabels)
	a, every := Axis{Min: -0.5, Max: float64(len(names)) - 0.5}, (len(names)+maxLabels-1)/maxLabels
	for i := 0; i < len(names); i += every {
		label := []rune(names[i])
		if room := letters / labelled; len(label) > room {
			label = append(label[:room-1], '…')
		}
		a.Ticks = append(a.Ticks, Tick{float64(i), string(label)})
	}
	return a
}

// Decades returns a logarithmic axis between powers of ten. It begins no lower than 1.
func Decades(lowest, highest float64) Axis {
	first := int(math.Log10(max(lowest, 1)))
	last := max(first+1, int(math.Ceil(math.Log10(max(highest, 1)))))
	a := Axis{Min: math.Pow10(first), Max: math.Pow10(last), Logarithmic: true}
	for power := first; power <= last; power++ {
		value, prefix := humanize.ComputeSI(math.Pow10(power))
		a.Ticks = append(a.Ticks, Tick{math.Pow10(power), humanize.Ftoa(value) + prefix})
	}
	if lowest < 1 {
		a.Ticks[0].Label = "≤1"
	}
	return a
}

// maxLabels is as many dates or names as fit a narrow screen.
const maxLabels = 6

// Times returns an axis whose values are those of At, labelled in UTC. Steps of a week or more
// fall on Mondays.
func Times(from, to time.Time) Axis {
	const day, week = 24 * time.Hour, 7 * 24 * time.Hour
	least := to.Sub(from) / maxLabels
	step := (least/week + 1) * week
	for _, shorter := range []time.Duration{
		3 * day, 2 * day, day, 12 * time.Hour, 6 * time.Hour, 2 * time.Hour, time.Hour, 15 * time.Minute,
		5 * time.Minute, time.Minute,
	} {
		if shorter > least {
			step = shorter
		}
	}
	a := Axis{Min: At(from), Max: At(to)}
	for t := from.UTC().Truncate(min(step, week)); !t.After(to); {
		if t.Before(from) {
			t = t.Add(min(step, week))
			continue
		}
		layout := "15:04"
		if t.Equal(t.Truncate(day)) {
			layout = "Jan 2"
		}
		a.Ticks, t = append(a.Ticks, Tick{At(t), t.Format(layout)}), t.Add(step)
	}
	return a
}

// At returns the value of a time on an axis of Times.
func At(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Unlabelled returns the axis with its grid alone, for a plot above another that shares it.
func (a Axis) Unlabelled() Axis {
	ticks := make([]Tick, len(a.Ticks))
	for i, tick := range a.Ticks {
		ticks[i].Value = tick.Value
	}
	a.Title, a.Ticks = "", ticks
	return a
}

// along returns where a value lies, from 0 to 1.
func (a Axis) along(value float64) float64 {
	if a.Max <= a.Min {
		return 0
	}
	value = min(max(value, a.Min), a.Max)
	if a.Logarithmic {
		return math.Log(value/a.Min) / math.Log(a.Max/a.Min)
	}
	return (value - a.Min) / (a.Max - a.Min)
}
