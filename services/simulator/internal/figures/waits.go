package figures

import (
	"iter"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// Waits are those of the jobs of one class and size that were submitted within the window. A job
// that never started counts with its wait up to the window's end.
type Waits struct {
	Class   string `json:"class"`
	GPUs    string `json:"gpus"`
	Jobs    int    `json:"jobs"`
	Started int    `json:"started"`
	// Mean and P90 are up to the first start. TotalMean adds the waits after evictions.
	Mean      float64 `json:"mean"`
	P90       float64 `json:"p90"`
	TotalMean float64 `json:"total_mean"`
}

// debugClass sets debug jobs apart from other budgeted ones, whose waits they would hide.
const debugClass = "debug"

func waitClass(j replay.Job) string {
	if isDebug(j) {
		return debugClass
	}
	return j.Class.String()
}

type size struct {
	name    string
	devices int // at most; 0 for any
}

var sizes = []size{{"0-2", 2}, {"3-8", 8}, {"9-63", largeGPUs.Devices() - 1}, {"64+", 0}}

func sizeOf(gpus unit.GPUs) size {
	return sizes[slices.IndexFunc(sizes, func(s size) bool { return s.devices == 0 || gpus.Devices() <= s.devices })]
}

// WaitGroups yields every class and size that Waits can have, in the order of a summary.
func WaitGroups() iter.Seq2[string, string] {
	return func(yield func(class, gpus string) bool) {
		for _, class := range []string{
			work.HP.String(), debugClass, work.Budgeted.String(), work.Spot.String(), work.Unallocated.String(),
		} {
			for _, size := range sizes {
				if !yield(class, size.name) {
					return
				}
			}
		}
	}
}

func measureWaits(jobs []replay.Job, w Window) []Waits {
	type group struct{ class, gpus string }
	groups := map[group][]*replay.Job{}
	for i, j := range jobs {
		if w.contains(j.Submit) {
			g := group{waitClass(j), sizeOf(j.TotalGPUs()).name}
			groups[g] = append(groups[g], &jobs[i])
		}
	}
	all := []Waits{}
	for class, gpus := range WaitGroups() {
		if members := groups[group{class, gpus}]; len(members) > 0 {
			waits := Waits{Class: class, GPUs: gpus, Jobs: len(members)}
			waits.measure(members, w.To)
			all = append(all, waits)
		}
	}
	return all
}

func (w *Waits) measure(jobs []*replay.Job, horizon time.Duration) {
	var first, total []float64
	for _, j := range jobs {
		if len(j.Attempts) > 0 {
			w.Started++
		}
		first, total = append(first, firstWait(*j, horizon).Seconds()), append(total, wait(*j, horizon).Seconds())
	}
	w.Mean, w.P90, w.TotalMean = *mean(first), *percentile(first, 0.9), *mean(total)
}

// firstWait is the time from a job's submission to its first start, or else to the horizon.
func firstWait(j replay.Job, horizon time.Duration) time.Duration {
	if len(j.Attempts) == 0 {
		return horizon - j.Submit
	}
	return j.Attempts[0].Start - j.Submit
}

// wait is all the time from a job's submission to its end, or to the horizon, when it did not run.
func wait(j replay.Job, horizon time.Duration) time.Duration {
	waited := j.End(horizon) - j.Submit
	for _, a := range j.Attempts {
		waited -= a.End - a.Start
	}
	return waited
}
