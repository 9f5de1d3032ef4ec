package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

// An Answer is what the first policy comes to, beside the second, which is the baseline.
type Answer struct {
	Sentences        []string
	Policy, Baseline config.Policy // no baseline if one policy was run
	Points           []Point
	// Waits are by team and by size, for another scheduler's records.
	Waits []Table

	worse []string // what the policy is worse at
}

// A Point is one figure of an answer.
type Point struct {
	Name, Value, Baseline string
	// Change is against the baseline, and Verdict is "better" or "worse" unless it is within the noise.
	Change, Verdict string
}

// The verdicts.
const better, worse = "better", "worse"

// noise is the change that a slightly different schedule would also bring.
const noise = 0.1

// The work done varies far less between schedules.
const workDone, workNoise = "GPU-hours of work done", 0.01

var baselines = map[config.Policy]string{
	config.Static:   "lends a fixed share of the cluster",
	config.Reactive: "lends a share of the cluster that is adjusted to recent evictions",
	config.Open:     "lends whatever is idle",
	config.FCFS:     "is one queue, oldest first",
	config.EASY:     "is one queue with backfill, and ignores classes",
	config.GFS:      "is a reimplementation of the published GFS scheduler",
	config.Kueue:    "is a model of Kueue, which lends every idle GPU",
	config.KAI:      "is a model of the KAI Scheduler, which lends every idle GPU",
	config.Slurm:    "is a model of Slurm, with backfill and preemption by QOS",
}

// Answer returns nil for a sweep or several labellings, which have more than one.
func (p Page) Answer() *Answer {
	if p.Runs[0].Setting != "" || p.Runs[0].Labelling > 0 {
		return nil
	}
	runs := p.Runs[:min(2, len(p.Runs))]
	s := runs[0].Summary
	a := &Answer{Policy: s.Policy, Sentences: []string{gain(s)}}
	for _, m := range measuresOf(s) {
		if value := m.of(s); value != nil {
			point := Point{Name: m.name, Value: m.format(*value)}
			if len(runs) > 1 {
				point.compare(*value, m.of(runs[1].Summary), m.moreIsBetter, m.format)
			}
			if m.name == workDone && len(runs) > 1 && s.UsefulGPUHours < (1-workNoise)*runs[1].UsefulGPUHours {
				point.Verdict = worse
			}
			if point.Verdict == worse {
				a.worse = append(a.worse, lowerFirst(m.name))
			}
			a.Points = append(a.Points, point)
		}
	}
	if len(runs) > 1 {
		a.Baseline = runs[1].Policy
		if baselines[a.Baseline] != "" {
			a.Sentences = append(a.Sentences, fmt.Sprintf("The baseline, %s, %s.", a.Baseline, baselines[a.Baseline]))
		}
	}
	if len(runs) > 1 && s.LeftOut != runs[1].LeftOut {
		a.Sentences = append(a.Sentences, fmt.Sprintf(
			"The two runs did not have the same jobs: %s refused %d, and %s refused %d.",
			a.Policy, s.LeftOut, a.Baseline, runs[1].LeftOut))
	}
	if !slices.ContainsFunc(runs, func(r Run) bool { return r.Records == nil }) {
		a.addRecords(runs)
	}
	if len(a.worse) > 0 {
		a.Sentences = append(a.Sentences,
			fmt.Sprintf("Where %s is worse than %s: %s.", a.Policy, a.Baseline, strings.Join(a.worse, "; ")))
	}
	return a
}

// lowerFirst leaves a name that begins with an abbreviation as it is.
func lowerFirst(name string) string {
	if name[:2] == strings.ToUpper(name[:2]) {
		return name
	}
	return strings.ToLower(name[:1]) + name[1:]
}

// gain says what lending has added. Only work that would not otherwise have run counts.
func gain(s figures.Summary) string {
	switch held := optional(s.Allocation, percent); {
	case s.RecoveredGPUHours > 0:
		return fmt.Sprintf("Under %s, spot and unallocated jobs use %s GPU-hours that owner jobs left idle. "+
			"That is %s of the cluster's GPU time.",
			s.Policy, whole(s.RecoveredGPUHours), optional(s.RecoveredShare, percent))
	case s.MadeSpot:
		return fmt.Sprintf("The jobs held %s of the cluster's time. The spot jobs were chosen from the file's own "+
			"jobs, so lending adds no work, and only changes which jobs wait. To simulate twice as many spot jobs, "+
			"add --spot-load 2.", held)
	default:
		return fmt.Sprintf("The jobs held %s of the cluster's time. No job borrowed idle GPUs. "+
			"To simulate half of the short jobs as spot jobs, add --spot-fraction 0.5.", held)
	}
}

// A measure is how a point is taken from a run.
type measure struct {
	name         string
	moreIsBetter bool
	format       func(float64) string
	of           func(figures.Summary) *float64
}

func measuresOf(s figures.Summary) []measure {
	type summary = figures.Summary
	all := []measure{{workDone, true, whole, func(s summary) *float64 { return &s.UsefulGPUHours }}}
	if s.RecoveredGPUHours > 0 {
		all = append(all, measure{"GPU-hours recovered", true, whole, func(s summary) *float64 { return &s.RecoveredGPUHours }})
	}
	all = append(all,
		measure{"Evictions", false, whole, func(s summary) *float64 { return new(float64(s.EvictionsInWindow)) }},
		measure{"GPU-hours lost to evictions", false, whole, func(s summary) *float64 { return &s.UndoneGPUHours }})
	if s.HasSpot {
		all = append(all,
			measure{"Guarantees broken", false, whole, func(s summary) *float64 { return new(float64(s.BrokenGuarantees)) }})
	}
	all = append(all,
		measure{"Mean wait of spot jobs", false, span, func(s summary) *float64 { return s.SpotWaitMean }},
		measure{"Mean wait of owners", false, span, func(s summary) *float64 { return s.OwnerWaitMean }})
	if earns(s) {
		all = append(all,
			measure{earnings(s), true, whole, func(s summary) *float64 { return new(float64(s.RevenueMicros) / 1e6) }})
	}
	return all
}

// earns is false where a site would only be charging itself for the jobs that it runs already.
func earns(s figures.Summary) bool { return !s.MadeSpot && (s.HasSpot || s.RevenueMicros != 0) }

func earnings(s figures.Summary) string {
	if s.SamplePrices {
		return s.Currency + " earned, at sample prices"
	}
	return s.Currency + " earned"
}

func (p *Point) compare(value float64, baseline *float64, moreIsBetter bool, format func(float64) string) {
	p.Baseline = optional(baseline, format)
	if baseline == nil || p.Baseline == p.Value {
		return
	}
	if *baseline == 0 {
		p.Verdict = worse
		if moreIsBetter {
			p.Verdict = better
		}
		return
	}
	change := value / *baseline - 1
	p.Change = fmt.Sprintf("%+.0f%%", 100*change)
	switch {
	case p.Change[1:] == "0%":
		p.Change = ""
	case -noise < change && change < noise:
	case change > 0 == moreIsBetter:
		p.Verdict = better
	default:
		p.Verdict = worse
	}
}

// Tables returns the points and the waits for a terminal.
func (a *Answer) Tables() []Table {
	table := Table{{"", string(a.Policy), string(a.Baseline)}}
	for _, p := range a.Points {
		table = append(table, []string{p.Name, p.Value, p.Baseline, p.Change, p.Verdict})
	}
	return append([]Table{table}, a.Waits...)
}
