// Package change measures how much the spot quota's feedback helps. It changes a simulated cluster's workload or
// failures during a run, and tracks the fraction of guarantees that the default policy keeps, with and without
// feedback.
package change

import (
	"context"
	"io"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// Options are the flags of ebb study change.
type Options struct {
	Seeds int
	// Worlds is nil for all of them.
	Worlds []World
	// Progress is where the study says how far it has got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// An Outcome is one world, with feedback or without, over all seeds together.
type Outcome struct {
	World    World `json:"world"`
	Feedback bool  `json:"feedback"`
	// The share of guarantees that were kept, in the week before the world changed and in the two weeks after.
	KeptBefore float64 `json:"kept_before"`
	KeptAfter  float64 `json:"kept_after"`
	// WorstDay is the lowest share in any 24 hours after the change.
	WorstDay float64 `json:"kept_worst_day"`
	// HoursToRecover is from when the share that has been kept since the change stays on target. It is 0 if the target
	// was never missed, and nil if it was still missed at the end.
	HoursToRecover *int `json:"hours_to_recover"`
	// Lent is the share of the cluster that spot jobs held after the change.
	Lent float64 `json:"lent"`
}

// Run gives the same result for the same options.
func Run(ctx context.Context, o Options) (outcomes []Outcome, _ error) {
	if o.Worlds == nil {
		o.Worlds = worlds
	}
	for _, w := range o.Worlds {
		outcomes = append(outcomes, Outcome{World: w, Feedback: true}, Outcome{World: w})
	}
	tallies := make([]tally, len(outcomes)*o.Seeds)
	meter := make(progress.Meter, len(tallies))
	if o.Progress != nil {
		defer meter.Show("Simulating", o.Progress, o.ProgressIsTerminal)()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range tallies {
		group.Go(func() error {
			defer meter.Set(i, 1)
			outcome := outcomes[i/o.Seeds]
			return tallies[i].play(ctx, outcome.World, outcome.Feedback, uint64(i%o.Seeds+1))
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range outcomes {
		outcomes[i].measure(tallies[i*o.Seeds : (i+1)*o.Seeds])
	}
	return outcomes, nil
}

// A tally is what became of one run's guarantees, by the hour in which each was kept or broken.
type tally struct {
	kept, broken [end / time.Hour]int
	lentHours    float64
}

func (t *tally) play(ctx context.Context, w World, feedback bool, seed uint64) error {
	workload, outages, err := w.build(seed)
	if err != nil {
		return err
	}
	c := config.Default()
	c.Spot.Guarantees = []time.Duration{time.Hour}
	c.Jobs.Notice = 0 // so that an attempt ends when it is told to
	if !feedback {
		c.Without = config.Parts{config.Feedback, config.NodeRisk}
	}
	jobs, err := replay.Run(ctx, workload, replay.Settings{Config: c, Start: monday, Until: end, Outages: outages})
	for _, j := range jobs {
		if j.Class == work.Spot {
			t.add(j)
		}
	}
	return err
}

func (t *tally) add(j replay.Job) {
	for _, a := range j.Attempts {
		t.lentHours += j.GPUsOf(a).Hours(max(0, a.End-max(a.Start, changeAt)))
		switch settled := min(a.End, a.Start+a.Protection); {
		case settled >= end:
		case a.Outcome == replay.Evicted && a.End < a.Start+a.Protection:
			t.broken[settled/time.Hour]++
		default:
			t.kept[settled/time.Hour]++
		}
	}
}

func (o *Outcome) measure(tallies []tally) {
	kept := func(from, to time.Duration) float64 {
		var kept, all int
		for _, t := range tallies {
			for hour := from / time.Hour; hour < to/time.Hour; hour++ {
				kept, all = kept+t.kept[hour], all+t.kept[hour]+t.broken[hour]
			}
		}
		return float64(kept) / float64(max(1, all))
	}
	o.KeptBefore, o.KeptAfter, o.WorstDay = kept(changeAt-week, changeAt), kept(changeAt, end), 1
	missedAt := changeAt
	for at := changeAt + time.Hour; at <= end; at += time.Hour {
		if kept(changeAt, at) < config.Default().Spot.Confidence {
			missedAt = at
		}
		if at >= changeAt+unit.Day {
			o.WorstDay = min(o.WorstDay, kept(at-unit.Day, at))
		}
	}
	if missedAt < end {
		o.HoursToRecover = new(int((missedAt - changeAt) / time.Hour))
	}
	for _, t := range tallies {
		o.Lent += t.lentHours / (capacity * (end - changeAt).Hours() * float64(len(tallies)))
	}
}
