package chart

import (
	_ "embed"
	"html/template"
	"sync"
)

// Bullets are horizontal bars in named groups, each bar with a mark at its target.
type Bullets struct {
	Title  string
	Target string   // what the marks are, in the legend
	Series []string // what the nth bar of each group is
	X      Axis
	Groups []BulletGroup
}

// A BulletGroup has a bullet for each series.
type BulletGroup struct {
	Name    string
	Bullets []Bullet
}

// A Bullet is one bar and its mark.
type Bullet struct {
	Value, Target float64
	Hint          string // under the pointer
}

//go:embed bullets.html
var bulletsSource string

var bulletsFigure = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("bullets").Funcs(template.FuncMap{
		"colour": NthColour,
		"across": func(a Axis, value float64) percent { return percent(100 * a.along(value)) },
	}).Parse(bulletsSource))
})

// HTML returns the bars as a figure element.
func (b Bullets) HTML() (template.HTML, error) { return render(bulletsFigure(), b) }
