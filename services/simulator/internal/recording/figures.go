package recording

import (
	"slices"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Figures sum up what became of the jobs that were submitted within a period.
type Figures struct {
	Jobs int `json:"jobs"`
	// LeftOut counts the jobs that a simulation refused. They are in no other figure.
	LeftOut    int `json:"jobs_left_out"`
	AsRecorded int `json:"jobs_as_recorded"`
	Ended      int `json:"jobs_ended"`
	// Evictions made room for a job. Removals are the attempts that a drain, a spending limit or a lost node ended.
	Evictions        int `json:"evictions"`
	Removals         int `json:"removals"`
	BrokenGuarantees int `json:"broken_guarantees"`
	// ByClass is by the names of the classes that have jobs.
	ByClass map[string]*ClassFigures `json:"by_class"`
	// Money is by currency.
	Money        map[string]Money `json:"money"`
	SamplePrices bool             `json:"sample_prices"`
}

// ClassFigures are those of one class. A wait is in seconds, up to the job's first attempt, or else to
// its end or that of the period.
type ClassFigures struct {
	GPUHours float64 `json:"gpu_hours"`
	WaitMean float64 `json:"wait_mean"`
	WaitP99  float64 `json:"wait_p99"`

	waits []float64
}

// Money is what attempts were charged, and what was waived.
type Money struct {
	Charged money.Micros `json:"charged_micros"`
	Forgone money.Micros `json:"forgone_micros"`
}

// Measure returns a schedule's figures for the jobs that were submitted at or after a time.
func (r *Recording) Measure(s *Schedule, from time.Time) Figures {
	f := Figures{ByClass: map[string]*ClassFigures{}, Money: map[string]Money{}}
	for _, refused := range s.Refused {
		if !refused.at.Before(from) {
			f.LeftOut++
		}
	}
	for _, j := range s.jobs {
		if j.submittedAt.Before(from) {
			continue
		}
		f.add(j, r.End)
		if id, _ := strconv.Atoi(j.name); j.ranAs(r.Schedule.byID[work.JobID(id)]) {
			f.AsRecorded++
		}
	}
	for _, class := range f.ByClass {
		slices.Sort(class.waits)
		class.WaitMean, class.WaitP99 = class.WaitMean/float64(len(class.waits)), class.waits[len(class.waits)*99/100]
		class.waits = nil
	}
	return f
}

func (f *Figures) add(j *scheduled, end time.Time) {
	f.Jobs++
	if !j.endedAt.IsZero() {
		f.Ended++
	}
	class := f.ByClass[j.class.String()]
	if class == nil {
		class = &ClassFigures{}
		f.ByClass[j.class.String()] = class
	}
	waitedUntil := unit.Earlier(j.endedAt, end)
	for _, a := range j.attempts {
		waitedUntil = unit.Earlier(waitedUntil, a.PlacedAt)
		class.GPUHours += (j.gpus * unit.GPUs(len(a.nodes))).Hours(unit.Earlier(a.EndedAt, end).Sub(a.PlacedAt))
		f.addAttempt(a)
	}
	wait := waitedUntil.Sub(j.submittedAt).Seconds()
	class.WaitMean, class.waits = class.WaitMean+wait, append(class.waits, wait)
}

func (f *Figures) addAttempt(a attempt) {
	if a.Outcome == work.Evicted && !a.removed {
		f.Evictions++
	} else if a.Outcome.ClustersFault() {
		f.Removals++
	}
	if a.Broken() {
		f.BrokenGuarantees++
	}
	if c := a.charge; c.PerGPUHour > 0 {
		sum := f.Money[c.Currency]
		f.Money[c.Currency], f.SamplePrices = Money{sum.Charged + c.Amount, sum.Forgone + c.Forgone},
			f.SamplePrices || c.Sample
	}
}
