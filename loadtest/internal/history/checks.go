package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f findings) sorted() []string { return slices.Sorted(slices.Values(f)) }

// CheckReceipts finds each acknowledged job that the log lacks, and each request that acted twice.
func (h *History) CheckReceipts(receipts []generator.Receipt) []string {
	var f findings
	for _, r := range receipts {
		if !slices.Contains(h.Jobs[r.RequestID], r.Job) {
			f.add("request %s was acknowledged as job %d, but the log has %v for it",
				r.RequestID, r.Job, h.Jobs[r.RequestID])
		}
	}
	requests := map[uint64]int{}
	for request, jobs := range h.Jobs {
		if request != "" && len(jobs) > 1 {
			f.add("request %s is in the log %d times, as jobs %v", request, len(jobs), jobs)
		}
		for _, job := range jobs {
			requests[job]++
			if requests[job] == 2 {
				f.add("job %d was submitted more than once", job)
			}
		}
	}
	return f.sorted()
}

// CheckEndings finds each job, and each attempt, that has not ended exactly once.
func (h *History) CheckEndings() []string {
	var f findings
	for _, jobs := range h.Jobs {
		for _, job := range jobs {
			if n := len(h.Endings[job]); n != 1 {
				f.add("job %d ended %d times", job, n)
			}
		}
	}
	for attempt := range h.Placed {
		if n := len(h.Outcomes[attempt]); n != 1 {
			f.add("attempt %v ended %d times", attempt, n)
		}
	}
	return f.sorted()
}

// CheckWorkers finds each worker that ran without the log's leave, and each success that never ran.
func (h *History) CheckWorkers(record fleet.Record) []string {
	var f findings
	ran := map[Attempt]bool{}
	for _, life := range record {
		attempt := Attempt{life.Worker.Job, life.Worker.Attempt}
		ran[attempt] = true
		if !h.Placed[attempt] {
			f.add("%v ran on %s, but the log never placed it", life.Worker, life.Node)
		}
	}
	for attempt, outcomes := range h.Outcomes {
		if slices.Contains(outcomes, ebbv1.Outcome_OUTCOME_SUCCEEDED) && !ran[attempt] {
			f.add("attempt %v succeeded, but no node ran it", attempt)
		}
	}
	return f.sorted()
}

// CheckCharges finds each attempt that was not rated exactly once, or whose charges repeat or do
// not add up to its rating.
func (h *History) CheckCharges() []string {
	var f findings
	for attempt := range h.Outcomes {
		if n := len(h.Ratings[attempt]); n != 1 {
			f.add("attempt %v was rated %d times", attempt, n)
		} else if charged := billOf(h.Charges[attempt]).micros; charged != h.Ratings[attempt][0] {
			f.add("attempt %v was rated at %d millionths, but charged %d", attempt, h.Ratings[attempt][0], charged)
		}
	}
	for attempt, charges := range h.Charges {
		if !h.Placed[attempt] {
			f.add("attempt %v was charged, but never placed", attempt)
		}
		for i, charge := range charges {
			if int(charge.GetNumber()) != i+1 {
				f.add("attempt %v has charge %d where %d should be", attempt, charge.GetNumber(), i+1)
			}
		}
	}
	return f.sorted()
}

// A bill is money, and the time that it is for.
type bill struct{ micros, gpuMilliSeconds int64 }

func (b bill) String() string {
	return fmt.Sprintf("%d millionths for %g GPU-seconds", b.micros, float64(b.gpuMilliSeconds)/1000)
}

func billOf(charges []*ebbv1.ChargePosted) (b bill) {
	for _, c := range charges {
		b.micros += c.GetAmountMicros()
		b.gpuMilliSeconds += c.GetTerms().GetGpuMillis() * int64(c.GetDuration().AsDuration()/time.Second)
	}
	return b
}

// CheckUsage finds each attempt for which the ledger's usage, grouped by attempt, is not the log's charges.
func (h *History) CheckUsage(usage *ebbv1.Usage) []string {
	var f findings
	ledger := map[string]bill{}
	for _, row := range usage.GetRows() {
		sum := ledger[row.GetAttempt()]
		ledger[row.GetAttempt()] = bill{
			sum.micros + row.GetChargeMicros(), sum.gpuMilliSeconds + row.GetGpuMilliSeconds(),
		}
	}
	for attempt, charges := range h.Charges {
		if got, want := ledger[attempt.String()], billOf(charges); got != want {
			f.add("attempt %v has %v in the ledger, but %v in the log", attempt, got, want)
		}
		delete(ledger, attempt.String())
	}
	for attempt, got := range ledger {
		f.add("attempt %s has %v in the ledger, but no charge in the log", attempt, got)
	}
	return f.sorted()
}
