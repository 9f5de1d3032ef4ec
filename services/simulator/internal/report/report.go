// Package report writes what a simulation leaves behind.
package report

import (
	_ "embed"
	"encoding/csv"
	"encoding/json"
	"html/template"
	"io"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// Runs writes runs.csv: a row for each worker of each attempt. Names stand exactly as in the
// input, so that the two files can be joined.
func Runs(w io.Writer, jobs []replay.Job) error {
	out := csv.NewWriter(w)
	write := func(cells ...string) { _ = out.Write(cells) } // Error reports it below
	write("job", "attempt", "worker", "node", "gpus", "start", "end", "outcome")
	for _, j := range jobs {
		for i, a := range j.Attempts {
			for rank, node := range a.Nodes {
				write(j.Name, strconv.Itoa(i+1), strconv.Itoa(rank), string(node), j.GPUs.String(), seconds(a.Start), seconds(a.End), string(a.Outcome))
			}
		}
	}
	out.Flush()
	return out.Error()
}

func seconds(d time.Duration) string { return unit.FormatDecimal(int64(d), 9) }

// JSON writes summary.json.
func JSON(w io.Writer, s figures.Summary) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(s)
}

// A Row is one figure, for each policy.
type Row struct {
	Name   string
	Values []string
}

// Rows returns the figures for people to read, under a row that names the policies.
func Rows(summaries []figures.Summary) []Row {
	var rows []Row
	add := func(name string, value func(figures.Summary) string) {
		row := Row{Name: name}
		for _, s := range summaries {
			row.Values = append(row.Values, value(s))
		}
		rows = append(rows, row)
	}
	revenue := "Revenue, " + summaries[0].Currency
	if summaries[0].SamplePrices {
		revenue += " at sample prices"
	}
	add("Policy", func(s figures.Summary) string { return string(s.Policy) })
	add("Spot evictions", func(s figures.Summary) string { return whole(float64(s.Evictions)) })
	add("Broken guarantees", func(s figures.Summary) string { return whole(float64(s.BrokenGuarantees)) })
	add("Lost GPU-hours", func(s figures.Summary) string { return whole(s.LostGPUHours) })
	add("Spot wait, mean, s", func(s figures.Summary) string { return optional(s.SpotWaitMean, whole) })
	add("Spot wait, p99, s", func(s figures.Summary) string { return optional(s.SpotWaitP99, whole) })
	add("HP wait, mean, s", func(s figures.Summary) string { return optional(s.HPWaitMean, whole) })
	add("Allocation", func(s figures.Summary) string { return optional(s.Allocation, percent) })
	add(revenue, func(s figures.Summary) string { return whole(float64(s.RevenueMicros) / 1e6) })
	return rows
}

func whole(x float64) string { return humanize.Comma(int64(x + 0.5)) }

func percent(x float64) string { return strconv.FormatFloat(100*x, 'f', 1, 64) + "%" }

func optional(x *float64, format func(float64) string) string {
	if x == nil {
		return "-"
	}
	return format(*x)
}

//go:embed report.html
var pageSource string

var page = template.Must(template.New("report").Parse(pageSource))

// HTML writes report.html, which needs no other file.
func HTML(w io.Writer, workload string, summaries []figures.Summary) error {
	rows := Rows(summaries)
	return page.Execute(w, struct {
		Workload string
		Header   Row
		Rows     []Row
	}{workload, rows[0], rows[1:]})
}
