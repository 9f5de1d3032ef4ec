package report

import (
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

// An Answer is what the first policy comes to, beside the second, which is the baseline.
type Answer struct {
	Sentences        []string
	Policy, Baseline config.Policy // no baseline if one policy was run
	Points           []Point
}

// A Point is one figure of an answer.
type Point struct {
	Name, Value, Baseline string
	// Change is against the baseline, and Verdict is "better" or "worse" unless it is within the noise.
	Change, Verdict string
}

// noise is the change that a slightly different schedule would also bring.
const noise = 0.1

var baselines = map[config.Policy]string{
	config.Static:   "lends a fixed share of the cluster",
	config.Reactive: "lends a share that follows the evictions",
	config.Open:     "lends whatever is idle",
	config.FCFS:     "is one queue, oldest first",
	config.EASY:     "is one queue with backfill, and ignores classes",
	config.GFS:      "is the published GFS scheduler",
}

// Answer returns nil for a sweep, which asks more than one question.
func (p Page) Answer() *Answer {
	if p.Runs[0].Setting != "" {
		return nil
	}
	runs := p.Runs[:min(2, len(p.Runs))]
	s := runs[0].Summary
	a := &Answer{Policy: s.Policy}
	add := func(name string, moreIsBetter bool, format func(float64) string, of func(figures.Summary) *float64) {
		if value := of(s); value != nil {
			point := Point{Name: name, Value: format(*value)}
			if len(runs) > 1 {
				point.compare(*value, of(runs[1].Summary), moreIsBetter, format)
			}
			a.Points = append(a.Points, point)
		}
	}
	if s.HasSpot || s.RecoveredGPUHours > 0 {
		a.Sentences = append(a.Sentences,
			fmt.Sprintf("Under %s, borrowers make use of %s GPU-hours that owners left idle: %s of the cluster's time.",
				s.Policy, whole(s.RecoveredGPUHours), optional(s.RecoveredShare, percent)))
	} else {
		a.Sentences = append(a.Sentences,
			fmt.Sprintf(
				"The jobs held %s of the cluster's time. None borrowed what was idle; --spot-fraction 0.5 asks what if half of the short ones did.",
				optional(s.Allocation, percent)))
	}
	add("GPU-hours recovered", true, whole, func(s figures.Summary) *float64 { return &s.RecoveredGPUHours })
	if s.HasSpot {
		add("Evictions of spot jobs", false, whole, func(s figures.Summary) *float64 {
			return new(float64(s.Evictions))
		})
		add("Guarantees broken", false, whole, func(s figures.Summary) *float64 {
			return new(float64(s.BrokenGuarantees))
		})
	} else {
		add("Evictions", false, whole, func(s figures.Summary) *float64 { return new(float64(s.EvictionsOfAnyClass)) })
	}
	add("Mean wait of spot jobs", false, span, func(s figures.Summary) *float64 { return s.SpotWaitMean })
	add("Mean wait of owners", false, span, func(s figures.Summary) *float64 { return s.OwnerWaitMean })
	add(earnings(s), true, whole, func(s figures.Summary) *float64 { return new(float64(s.RevenueMicros) / 1e6) })
	if len(runs) > 1 {
		a.Baseline = runs[1].Policy
		if baselines[a.Baseline] != "" {
			a.Sentences = append(a.Sentences, fmt.Sprintf("The baseline, %s, %s.", a.Baseline, baselines[a.Baseline]))
		}
	}
	return a
}

func earnings(s figures.Summary) string {
	if s.SamplePrices {
		return s.Currency + " earned, at sample prices"
	}
	return s.Currency + " earned"
}

func (p *Point) compare(value float64, baseline *float64, moreIsBetter bool, format func(float64) string) {
	p.Baseline = optional(baseline, format)
	if baseline == nil || *baseline == 0 || p.Baseline == p.Value {
		return
	}
	change := value / *baseline - 1
	p.Change = fmt.Sprintf("%+.0f%%", 100*change)
	switch {
	case p.Change[1:] == "0%":
		p.Change = ""
	case -noise < change && change < noise:
	case change > 0 == moreIsBetter:
		p.Verdict = "better"
	default:
		p.Verdict = "worse"
	}
}

// Table returns the points for a terminal.
func (a *Answer) Table() Table {
	table := Table{{"", string(a.Policy), string(a.Baseline)}}
	for _, p := range a.Points {
		table = append(table, []string{p.Name, p.Value, p.Baseline, p.Change, p.Verdict})
	}
	return table
}
