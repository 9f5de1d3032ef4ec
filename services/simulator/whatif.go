package simulator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/recording"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/report"
)

// WhatIfOptions are the flags of ebb audit what-if.
type WhatIfOptions struct {
	Policies []config.Policy
	Config   *config.Config // nil for those that were recorded
	// The figures are of the jobs submitted from the one until the other. Either may be zero.
	From, To time.Time
	OutDir   string // empty to write nothing

	Progress           io.Writer // may be nil
	ProgressIsTerminal bool
}

// A Comparison sets what a log recorded beside what the simulator makes of the same submissions.
type Comparison struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Columns are "recorded", "replayed" for the simulation that changes nothing, and the alternatives.
	Columns     []Column `json:"columns"`
	Assumptions []string `json:"assumptions"`
	// LeftOut is the jobs that some column refused.
	LeftOut []LeftOut `json:"-"`
}

// A Column is the figures of one schedule.
type Column struct {
	Name string `json:"name"`
	recording.Figures

	variant  recording.Variant
	schedule *recording.Schedule
}

// WhatIf sends the submissions of a log through the simulator. The simulations begin where the log
// does, so that each meets the period with the backlog and the forecasts that it would have had.
func WhatIf(ctx context.Context, log codec.Commits, o WhatIfOptions) (*Comparison, error) {
	if !o.To.IsZero() && !o.To.After(o.From) {
		return nil, refusal.Invalid.Errorf("--to is %s, expected a time after --from", o.To.Format(time.RFC3339))
	}
	r, err := recording.Read(log, o.To)
	if err != nil {
		return nil, err
	}
	if r.Measure(r.Schedule, o.From).Jobs == 0 {
		return nil, refusal.Unfit.Errorf("no job was submitted in that period, so there is nothing to simulate")
	}
	c := &Comparison{From: unit.Later(o.From, r.Start), To: r.End, Assumptions: r.Assumptions()}
	c.Columns = append([]Column{{Name: "recorded", schedule: r.Schedule}, {Name: "replayed"}}, o.alternatives()...)
	if err := simulate(ctx, r, c.Columns[1:], o); err != nil {
		return nil, err
	}
	for i := range c.Columns {
		column := &c.Columns[i]
		column.Figures = r.Measure(column.schedule, o.From)
		for _, refused := range column.schedule.Refused {
			c.LeftOut = append(c.LeftOut, LeftOut{refused.Job + " under " + column.Name, refused.Reason})
		}
	}
	if o.OutDir != "" {
		err = c.write(r, o.OutDir)
	}
	return c, err
}

func (o WhatIfOptions) alternatives() (columns []Column) {
	policies := o.Policies
	if len(policies) == 0 && o.Config != nil {
		policies = []config.Policy{cmp.Or(o.Config.Policy, config.Ebb)}
	}
	for _, policy := range policies {
		column := Column{Name: string(policy), variant: recording.Variant{Policy: policy, Config: o.Config}}
		if o.Config != nil {
			column.Name += "+config"
		}
		columns = append(columns, column)
	}
	return columns
}

func simulate(ctx context.Context, r *recording.Recording, columns []Column, o WhatIfOptions) error {
	meter := make(progress.Meter, len(columns))
	if o.Progress != nil {
		defer meter.Show("Simulating", o.Progress, o.ProgressIsTerminal)()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range columns {
		group.Go(func() (err error) {
			defer meter.Set(i, 1)
			if columns[i].schedule, err = r.Simulate(ctx, columns[i].variant, func(done float64) {
				meter.Set(i, done)
			}); err != nil {
				return fmt.Errorf("simulate %s: %w", columns[i].Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Comparison) write(r *recording.Recording, dir string) error {
	for _, column := range c.Columns {
		runs := func(w io.Writer) error { return report.Runs(w, r.Runs(column.schedule)) }
		if err := writeFile(filepath.Join(dir, column.Name), "runs.csv", runs); err != nil {
			return refusal.Invalid.Errorf("--out is not a folder that can be written to: %v", err)
		}
	}
	return writeFile(dir, "comparison.json", func(w io.Writer) error { return json.NewEncoder(w).Encode(c) })
}
