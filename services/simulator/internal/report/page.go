package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"sync"

	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/timeline"
)

// A Page is what report.html shows.
type Page struct {
	About []string // sentences on the workload and the settings
	Input []string // sentences on what was kept of a file
	Runs  []Run
	// Frontier is each policy along its own dial. Without it, the runs are the frontier.
	Frontier []figures.Summary
}

// A Run is one policy at one setting.
type Run struct {
	figures.Summary
	Timeline *timeline.Timeline
}

//go:embed report.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Parse(pageSource))
})

// HTML writes report.html, which needs no other file.
func (p Page) HTML(w io.Writer) error {
	var summaries []figures.Summary
	for _, run := range p.Runs {
		summaries = append(summaries, run.Summary)
	}
	all := Tabulate(summaries)
	later := func(s figures.Summary) bool { return s.Labelling != p.Runs[0].Labelling }
	summaries = slices.DeleteFunc(summaries, later)
	p.Runs = slices.DeleteFunc(slices.Clone(p.Runs), func(r Run) bool { return later(r.Summary) })
	view := struct {
		Answer                 *Answer
		About, Input           []string
		Style                  template.CSS
		Figures, FrontierTable Table
		Scheduling             Table
		Frontier               *chart.Plot
		Spot                   bool
		Budgets                *budgetView
		History                history
	}{
		Answer: p.Answer(), About: p.About, Input: p.Input, Style: chart.Style(), Figures: all,
		Frontier: frontier(summaries), Spot: slices.ContainsFunc(summaries, hasSpot),
	}
	view.Scheduling = tabulateScheduling(summaries)
	if hasBudgets(summaries) {
		view.Budgets = viewBudgets(summaries)
	}
	view.History = drawHistory(p.Runs, panelParts{lending: view.Spot, occupancy: hasBudgets(summaries) || !view.Spot})
	if len(p.Frontier) > 0 {
		view.Frontier, view.FrontierTable = frontier(p.Frontier), Tabulate(p.Frontier)
	}
	return pageTemplate().Execute(w, view)
}
