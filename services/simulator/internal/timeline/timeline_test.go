package timeline_test

import (
	"math"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/timeline"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Owners take the node from batch twice: inside its guarantee, and long after it.
func TestStepsShowWhatHappenedInThem(t *testing.T) {
	const m = time.Minute
	job := func(name string, class work.Class, gpus unit.GPUs, submit, duration time.Duration) trace.Job {
		return trace.Job{
			Name: name, Budget: "o", Class: class, Workers: 1, GPUs: gpus * unit.GPU, Submit: submit,
			Duration: duration,
		}
	}
	w := &trace.Trace{
		Nodes: []work.Inventory{trace.Node("n", "A100", 8, 0, 0)},
		Jobs: []trace.Job{
			job("batch", work.Spot, 2, 0, 600*m), job("train", work.HP, 8, 31*m, 20*m),
			job("blip", work.HP, 7, 151*m, m),
		},
	}
	s := replay.Settings{Config: config.Default(), Start: time.Date(2020, 4, 7, 0, 0, 0, 0, time.UTC)}
	s.Config.Policy, s.Config.Jobs.Notice = config.Static, 0
	history := timeline.New(s, figures.Window{From: 10 * m, To: 180 * m})
	s.Watch = history.Watch
	jobs, err := replay.Run(t.Context(), w, s)
	if err != nil {
		t.Fatal(err)
	}
	history.Occupy(jobs)
	// Of the five minutes from 30, batch has 2 GPUs for the first, and train has 8 for the rest.
	if held := history.Pools["A100"].Steps[4].Held; math.Abs(held[work.Spot]-0.4)+math.Abs(held[work.HP]-6.4) > 1e-9 {
		t.Errorf("the classes held %v", held)
	}

	type seen struct{ demand, peak, quota, spot, evictions, broken int }
	gpus := func(mean timeline.Mean) int {
		value, _ := mean.Value()
		return value.Devices()
	}
	for at, want := range map[time.Duration]seen{
		10 * m:  {quota: 2, spot: 2},
		30 * m:  {quota: 2, spot: 2, evictions: 1, broken: 1},
		40 * m:  {demand: 8, peak: 8, quota: 2},
		150 * m: {quota: 2, spot: 2, evictions: 1},
		155 * m: {peak: 7, quota: 2, spot: 2},
	} {
		step := history.Pools["A100"].Steps[(at-10*m)/history.Step]
		got := seen{
			gpus(step.OwnerDemand), step.PeakDemand.Devices(), gpus(step.Quota), gpus(step.Spot), step.Evictions,
			step.Broken,
		}
		if got != want {
			t.Errorf("at %s: got %+v, expected %+v", at, got, want)
		}
	}
}
