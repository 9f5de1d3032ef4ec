// Package chart draws plots as inline SVG, for pages that load no script and no other file.
//
// A plot fills the width that it is given. Only its data is stretched, so its text is as readable
// on a phone as on a monitor. All text is escaped.
package chart

import (
	_ "embed"
	"html/template"
	"strings"
	"sync"
)

// A Plot is some series on a pair of axes.
type Plot struct {
	Title  string
	Height int // of the area with data, in pixels
	X, Y   Axis
	Series []Series // from back to front
}

// A Series is points that are drawn in one way.
type Series struct {
	Name   string // in the legend
	Mark   Mark
	Colour Colour
	Points []Point
}

// A Point is a place in a plot. One whose Y is NaN is a gap in its series.
type Point struct {
	X, Y  float64
	Base  float64 // the lower edge of an Area or a Bar
	Width float64 // of a Bar, which is centred on X
	Label string  // beside a Dot, if there is room
	Hint  string  // of a Dot, under the pointer
}

// A Mark is a way of drawing a series.
type Mark string

// The marks.
const (
	Line   Mark = "line"
	Dashes Mark = "dashes"
	Area   Mark = "area"
	Bar    Mark = "bar"
	Dot    Mark = "dot" // joined by a line
)

// A Colour is one of a palette that colour-blind readers can tell apart (Okabe and Ito).
type Colour string

// The colours.
const (
	Blue   Colour = "#0072b2"
	Orange Colour = "#e69f00"
	Green  Colour = "#009e73"
	Purple Colour = "#cc79a7"
	Red    Colour = "#d55e00"
	Sky    Colour = "#56b4e9"
	Ink    Colour = "#1c2430"
	Grey   Colour = "#98a2b0"
)

// NthColour returns colours for series that have none of their own.
func NthColour(n int) Colour {
	palette := []Colour{Blue, Orange, Green, Purple, Red, Sky, Ink, Grey}
	return palette[n%len(palette)]
}

var (
	//go:embed chart.css
	style string
	//go:embed chart.html
	source string

	figure = sync.OnceValue(func() *template.Template { return template.Must(template.New("figure").Parse(source)) })
)

// Style returns the rules that a page with plots must hold once.
func Style() template.CSS { return template.CSS(style) }

// HTML returns the plot as a figure element.
func (p Plot) HTML() (template.HTML, error) {
	return render(figure(), p.layOut())
}

func render[View layout | Bullets](t *template.Template, view View) (template.HTML, error) {
	var text strings.Builder
	err := t.Execute(&text, view)
	return template.HTML(text.String()), err
}
