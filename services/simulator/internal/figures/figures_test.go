package figures_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A job of 100 minutes has half of a node. It saves every hour, and a restart takes 10 minutes.
//
//	  0 to  90  saves 60, and loses 30
//	100 to 105  is evicted before it has restarted, so that it owes two restarts
//	120 to 180  spends 20 on them, and 40 on the rest of its work
func TestGoodputByHand(t *testing.T) {
	const m = time.Minute
	c := config.Default()
	c.Jobs.RestartCost = 10 * m
	nodes := []work.Inventory{trace.Node("n", "A100", 8, 0, 0)}
	jobs := []replay.Job{{
		Job: &trace.Job{Class: work.Spot, Workers: 2, GPUs: 2 * unit.GPU, Duration: 100 * m},
		Attempts: []replay.Attempt{
			{Start: 0, End: 90 * m, Outcome: replay.Evicted, Lost: 40 * m},
			{Start: 100 * m, End: 105 * m, Outcome: replay.Evicted, Lost: 15 * m},
			{Start: 120 * m, End: 180 * m, Outcome: replay.Finished},
		},
	}}
	for _, want := range []struct {
		window              figures.Window
		allocation, goodput float64
	}{
		{figures.Window{To: 200 * m}, 155.0 / 400, 100.0 / 400},
		{figures.Window{To: 80 * m}, 80.0 / 160, 60.0 / 160}, // undone by an eviction after the window
		{figures.Window{From: 80 * m, To: 130 * m}, 25.0 / 100, 0},
		{figures.Window{From: 50 * m, To: 150 * m}, 75.0 / 200, 20.0 / 200},
	} {
		s := figures.Measure(traceOf(nodes, jobs), jobs, c, want.window)
		if *s.Allocation != want.allocation || *s.Goodput != want.goodput {
			t.Errorf("in %v: allocation %g and goodput %g, expected %g and %g",
				want.window, *s.Allocation, *s.Goodput, want.allocation, want.goodput)
		}
	}
	if s := figures.Measure(traceOf(nodes, jobs), jobs, c, figures.Window{To: 200 * m}); *s.EvictionRate != 0.6667 ||
		s.BrokenGuarantees != 1 {
		t.Errorf("eviction rate %g with %d broken, expected 0.6667 with 1", *s.EvictionRate, s.BrokenGuarantees)
	}
}
