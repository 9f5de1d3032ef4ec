package chart

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestAxesEndOnRoundLabels(t *testing.T) {
	noon := time.Date(2020, 4, 7, 12, 0, 0, 0, time.UTC)
	for want, axis := range map[string]Axis{
		"0|1":                           Counts(0, 5),
		"0|500|1,000|1,500":             Counts(1234, 5),
		"10|100|1k|10k":                 Decades(40, 5600),
		"0%|50%|100%":                   Percents(98, 4),
		"a|c|e|a long…":                 Categories([]string{"a", "b", "c", "d", "e", "f", "a long name"}),
		"≤1|10":                         Decades(0, 0),
		"12:00|18:00|Apr 8|06:00|12:00": Times(noon, noon.AddDate(0, 0, 1)),
		"Apr 13|May 18|Jun 22|Jul 27|Aug 31|Oct 5": Times(noon, noon.AddDate(0, 0, 184)),
	} {
		var labels []string
		for _, tick := range axis.Ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != want {
			t.Errorf("got %s, expected %s", got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	plot := Plot{X: Axis{Max: 10}, Y: Axis{Max: 4}}
	points := []Point{{X: 1, Y: 1, Width: 2}, {X: 2, Y: 9, Base: 1, Width: 2}, {Y: math.NaN()}, {X: 9}, {X: 10}}
	for mark, want := range map[Mark]string{
		Line: "M200 300l200 -300M1800 400h200",
		Area: "M200 300l200 -300l0 300l-200 100M1800 400h200h0h-200",
		Bar:  "M0 400v-100h400v100zM200 300v-300h400v300z",
	} {
		if got := plot.path(Series{Mark: mark, Points: points}); got != want {
			t.Errorf("%s is %s, expected %s", mark, got, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const markup = `"><script>`
	axis := Axis{Title: markup, Max: 1, Ticks: []Tick{{0, markup}}}
	html, err := Plot{Title: markup, X: axis, Y: axis, Series: []Series{
		{Name: markup, Mark: Dot, Colour: markup, Points: []Point{{Label: markup, Hint: markup}}},
	}}.HTML()
	if err != nil || strings.Contains(string(html), "<script") || !strings.Contains(string(html), "&lt;script&gt;") {
		t.Errorf("got %s, %v", html, err)
	}
}

func TestBulletsAreToScaleAndTheirTextStaysText(t *testing.T) {
	const markup = `"><script>`
	html, err := Bullets{Title: markup, Target: markup, Series: []string{markup}, X: Counts(10, 5), Groups: []BulletGroup{
		{Name: markup, Bullets: []Bullet{{Value: 4, Target: 5, Hint: markup}}},
	}}.HTML()
	if text := string(html); err != nil || strings.Contains(text, "<script") ||
		!strings.Contains(text, `width="40.0%" height="8" fill="#0072b2"/><line class="target" x1="50.0%"`) {
		t.Errorf("got %s, %v", html, err)
	}
}
