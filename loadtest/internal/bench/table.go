package bench

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
)

// A Verdict says whether a target holds.
type Verdict string

// The verdicts. A target that rests on a peer is Unknown without it.
const (
	Holds   Verdict = "yes"
	Missed  Verdict = "NO"
	Unknown Verdict = "unknown"
)

// A Row is one figure, with what it is judged by.
type Row struct {
	Work string
	Ebb  string
	// Beside is the first release, a peer or a floor, measured in the same run.
	Beside  string
	Target  string
	Verdict Verdict
}

func holdsIf(held bool) Verdict {
	if held {
		return Holds
	}
	return Missed
}

// atMost judges a row by a ratio that may not exceed its limit.
func (r Row) atMost(ratio, limit float64) Row {
	r.Target, r.Verdict = fmt.Sprintf("%.3g× (at most %g×)", ratio, limit), holdsIf(ratio <= limit)
	return r
}

// atLeast judges a row by a ratio that must reach its limit.
func (r Row) atLeast(ratio, limit float64) Row {
	r.Target, r.Verdict = fmt.Sprintf("%.3g× (at least %g×)", ratio, limit), holdsIf(ratio >= limit)
	return r
}

// within returns the row of a time that has a limit of its own.
func within(work string, took, limit time.Duration) Row {
	return Row{
		Work: work, Ebb: span(took), Beside: "-", Target: "at most " + span(limit), Verdict: holdsIf(took <= limit),
	}
}

func inFirstRelease(figure string) string { return figure + ", first release" }

func noSlower(work string, ours, first time.Duration) Row {
	return Row{Work: work, Ebb: span(ours), Beside: inFirstRelease(span(first))}.atMost(ours.Seconds()/first.Seconds(), 1)
}

func faster(work string, ours, first time.Duration, times float64) Row {
	row := Row{Work: work, Ebb: span(ours), Beside: inFirstRelease(span(first))}
	return row.atLeast(first.Seconds()/ours.Seconds(), times)
}

func (r Row) withoutPeer(target string, why error) Row {
	r.Beside, r.Target, r.Verdict = fmt.Sprintf("Slurm was not run: %v", why), target, Unknown
	return r
}

func span(d time.Duration) string { return latency.Round(d).String() }

func whole(n float64) string { return fmt.Sprintf("%.0f", n) }

func megabytes(n float64) string { return fmt.Sprintf("%.0f MB", n) }

// A Table prints as aligned columns.
type Table []Row

func (t Table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "WORK\tEBB\tBASELINE\tTARGET\tHOLDS")
	for _, r := range t {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", r.Work, r.Ebb, r.Beside, r.Target, r.Verdict)
	}
	_ = w.Flush() // to memory
	return text.String()
}
