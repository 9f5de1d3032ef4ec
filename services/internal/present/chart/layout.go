package chart

import (
	"math"
	"slices"
	"strconv"
)

// A layout is a plot as chart.html wants it.
type layout struct {
	Plot
	GridWidth, GridHeight int
	Columns, Rows         []gridLine
	LabelledX             bool
	Shapes                []shape
	Dots                  []dot
}

// A percent is a place across or down a plot.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 1, 64) + "%" }

type gridLine struct {
	At    percent
	Label string
}

type shape struct {
	Series
	Path string
}

type dot struct {
	X, Y        percent
	Colour      Colour
	Label, Hint string
	// Rings is how many earlier dots it would hide. It is drawn as a ring around them.
	Rings int
}

const dotRadius, ringGap = 4, 3

// Radius is in pixels.
func (d dot) Radius() int { return dotRadius + ringGap*d.Rings }

func (p Plot) layOut() layout {
	l := layout{Plot: p, GridWidth: gridWidth, GridHeight: gridHeight}
	for _, tick := range p.X.Ticks {
		l.Columns, l.LabelledX = append(l.Columns, gridLine{p.across(tick.Value), tick.Label}),
			l.LabelledX || tick.Label != ""
	}
	for _, tick := range p.Y.Ticks {
		l.Rows = append(l.Rows, gridLine{p.down(tick.Value), tick.Label})
	}
	for _, s := range p.Series {
		l.Shapes = append(l.Shapes, shape{s, p.path(s)})
		if s.Mark == Dot {
			for _, point := range slices.Concat(unbroken(s.Points)...) {
				l.addDot(dot{
					X: p.across(point.X), Y: p.down(point.Y), Colour: s.Colour, Label: point.Label, Hint: point.Hint,
				})
			}
		}
	}
	return l
}

func (p Plot) across(x float64) percent { return percent(100 * p.X.along(x)) }
func (p Plot) down(y float64) percent   { return percent(100 - 100*p.Y.along(y)) }

// addDot drops a label that would run into an earlier one on a narrow screen.
func (l *layout) addDot(d dot) {
	const letterWidth, lineHeight = 2.2, 14 // in percent, and in pixels
	for _, earlier := range l.Dots {
		across, down := math.Abs(float64(d.X-earlier.X)), math.Abs(float64(d.Y-earlier.Y))*float64(l.Height)/100
		if earlier.Label != "" && down < lineHeight && across < letterWidth*float64(len(d.Label)+len(earlier.Label))/2 {
			d.Label = ""
		}
		if earlier.Colour != d.Colour && across < 0.5 && down < dotRadius {
			d.Rings = max(d.Rings, earlier.Rings+1)
		}
	}
	l.Dots = append(l.Dots, d)
}
