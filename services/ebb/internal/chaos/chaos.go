// Package chaos tests the whole system with injected faults, in simulated time. A seed determines the cluster, the
// users' work and the faults, so the same seed always gives the same run.
package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/clients"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/faults"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/site"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/truth"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
)

// The course of a run. It begins shortly before the end of a month, so that there are invoices to close.
const (
	faultsBegin = 5 * time.Second
	faultsEnd   = 4 * time.Minute
	deadline    = faultsEnd + time.Hour
)

var beginning = time.Date(2026, 1, 31, 23, 58, 0, 0, time.UTC)

// A Case is a seed, and some or all of its faults.
type Case struct {
	Seed   uint64
	Faults []faults.Fault
}

// Draw returns the whole case of a seed.
func Draw(seed uint64) Case {
	return Case{seed, faults.Draw(virtual.NewDice(seed, 1), faultsBegin, faultsEnd)}
}

// A Result is what came of a case.
type Result struct {
	*truth.Record
	Shape site.Shape
	Jobs  int
	Took  time.Duration // in simulated time
}

// Run simulates a case.
func (c Case) Run(t *testing.T) (result Result) {
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(beginning))
		w, dice := virtual.NewWorld(c.Seed), virtual.NewDice(c.Seed, 2)
		s := site.New(w, site.DrawShape(dice), dice)
		crowd := clients.Start(s, faultsEnd)
		faults.Inflict(s, crowd.Hosts, c.Faults)
		failed := func() bool { return s.Judge.Violation() != nil }

		for w.Run(faultsEnd, failed); !failed(); w.Run(w.Now()+5*time.Second, failed) {
			job, unfinished := s.Judge.Unfinished(faultsEnd)
			if unfinished == "" && crowd.Done() && w.Now() > faultsEnd+virtual.MaxLateness {
				break
			}
			if w.Now() >= deadline {
				s.Judge.Fail(truth.EverythingEnds, job, "%s", cmp.Or(unfinished, "a user still waits for an answer"))
			}
		}
		result = Result{Record: s.Judge.Record, Shape: s.Shape, Jobs: int(s.Judge.State().LastJob), Took: w.Now()}
		s.Judge.Close()
		s.Close()
		crowd.Close()
		time.Sleep(time.Hour) // for the goroutines to end, since time stops when this function returns
	})
	return result
}

// Shrink returns a case that breaks the same rule, and from which no one fault can be left out.
func (c Case) Shrink(t *testing.T, broken truth.Violation) Case {
	c.Faults = slices.DeleteFunc(slices.Clone(c.Faults), func(f faults.Fault) bool { return f.At > broken.At })
	for size, shrunk := (len(c.Faults)+1)/2, false; size > 0; shrunk = false {
		for from := 0; from < len(c.Faults); {
			smaller := Case{c.Seed, slices.Delete(slices.Clone(c.Faults), from, min(from+size, len(c.Faults)))}
			if v := smaller.Run(t).Violation(); v != nil && v.Rule == broken.Rule {
				c, shrunk = smaller, true
			} else {
				from += size
			}
		}
		if size > 1 || !shrunk {
			size /= 2
		}
	}
	return c
}

// maxTraceLines keeps a trace readable. Faults are never left out.
const maxTraceLines = 30

// Story returns the faults of a failed run, and the last notes that concern the failure.
func (r Result) Story() string {
	v := r.Violation()
	var lines []string
	others := 0
	for _, note := range slices.Backward(r.Trace()) {
		fault := strings.HasPrefix(note.Text, "FAULT")
		if fault || (others < maxTraceLines && note.At > faultsBegin && note.Concerns(v.Job)) {
			lines = append(lines, fmt.Sprintf("%9.3fs  %s", note.At.Seconds(), note.Text))
			if !fault {
				others++
			}
		}
	}
	slices.Reverse(lines)
	return strings.Join(append(lines, fmt.Sprintf("%9.3fs  BROKEN: %s: %s", v.At.Seconds(), v.Rule, v.Detail)), "\n")
}
