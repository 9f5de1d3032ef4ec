package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Paths are drawn on a grid of whole numbers, in relative moves, which keeps them short.
const gridWidth, gridHeight = 2000, 400

type pen struct {
	x, y Axis
	text strings.Builder
	at   [2]int
}

// path returns the SVG path data of a series.
func (p Plot) path(s Series) string {
	pen := &pen{x: p.X, y: p.Y}
	for _, points := range unbroken(s.Points) {
		switch s.Mark {
		case Bar:
			pen.bars(points)
		case Area:
			pen.line(points)
			for _, point := range slices.Backward(points) {
				pen.draw(point.X, point.Base)
			}
		default:
			pen.line(points)
		}
	}
	return pen.text.String()
}

// unbroken splits points at their gaps.
func unbroken(points []Point) (runs [][]Point) {
	from := 0
	for i := range len(points) + 1 {
		if i < len(points) && !math.IsNaN(points[i].Y) {
			continue
		}
		if from < i {
			runs = append(runs, points[from:i])
		}
		from = i + 1
	}
	return runs
}

func (p *pen) line(points []Point) {
	p.jump(points[0].X, points[0].Y)
	for _, point := range points[1:] {
		p.draw(point.X, point.Y)
	}
}

func (p *pen) bars(points []Point) {
	for _, bar := range points {
		if bar.Y != bar.Base {
			p.jump(bar.X-bar.Width/2, bar.Base)
			corner := p.place(bar.X+bar.Width/2, bar.Y)
			fmt.Fprintf(&p.text, "v%dh%dv%dz", corner[1]-p.at[1], corner[0]-p.at[0], p.at[1]-corner[1])
		}
	}
}

func (p *pen) place(x, y float64) [2]int {
	return [2]int{int(math.Round(gridWidth * p.x.along(x))), int(math.Round(gridHeight * (1 - p.y.along(y))))}
}

func (p *pen) jump(x, y float64) {
	p.at = p.place(x, y)
	fmt.Fprintf(&p.text, "M%d %d", p.at[0], p.at[1])
}

func (p *pen) draw(x, y float64) {
	to := p.place(x, y)
	if dx, dy := to[0]-p.at[0], to[1]-p.at[1]; dy == 0 {
		fmt.Fprintf(&p.text, "h%d", dx)
	} else {
		fmt.Fprintf(&p.text, "l%d %d", dx, dy)
	}
	p.at = to
}
