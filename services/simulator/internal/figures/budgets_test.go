package figures_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const h = time.Hour

var oneNode = []work.Inventory{trace.Node("n", "A100", 8, 0, 0)}

func traceOf(nodes []work.Inventory, jobs []replay.Job) *trace.Trace {
	t := &trace.Trace{Nodes: nodes}
	for _, j := range jobs {
		t.Jobs = append(t.Jobs, *j.Job)
	}
	return t
}

// queued returns a budgeted job that never started.
func queued(budget string, gpus unit.GPUs, submit time.Duration) replay.Job {
	return replay.Job{
		Job:  &trace.Job{Budget: budget, Class: work.Budgeted, Workers: 1, GPUs: gpus * unit.GPU, Submit: submit},
		Pool: "A100",
	}
}

func ran(j replay.Job, start, end time.Duration) replay.Job {
	j.Attempts, j.EndedAt = append(j.Attempts, replay.Attempt{Start: start, End: end, Outcome: replay.Finished}), &end
	return j
}

func measure(nodes []work.Inventory, w figures.Window, tree config.Budgets, jobs ...replay.Job) figures.Summary {
	c := config.Default()
	if tree != nil {
		c.Budgets = tree
	}
	return figures.Measure(traceOf(nodes, jobs), jobs, c, w)
}

func budget(path string, share config.Share, poolShares ...config.PoolShare) config.Budget {
	return config.Budget{Path: path, Share: share * config.OneShare, PoolShares: poolShares}
}

func expectTeams(t *testing.T, s figures.Summary, want map[string][3]float64) {
	t.Helper()
	got := map[string][3]float64{}
	for _, team := range s.Teams {
		got[team.Budget] = [3]float64{team.Share, team.Owed, team.Delivered}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("share, owed and delivered are %v, expected %v", got, want)
	}
}

// In the window's three hours, a wants 8, 8 and 0 GPU-hours of which 6 an hour are its share, and b
// wants 1, 2 and 2. What a had beyond its due does not make up for b.
func TestOwedIsTheShareOfEachHourUpToItsDemand(t *testing.T) {
	refused := queued("b", 8, 0)
	refused.Refused = "no"
	s := measure(oneNode, figures.Window{From: h, To: 4 * h}, config.Budgets{budget("a", 3), budget("b", 1)},
		ran(queued("a", 8, 0), 0, 3*h), ran(queued("b", 2, 3*h/2), 3*h, 4*h), refused)
	expectTeams(t, s, map[string][3]float64{"a": {0.75, 12, 16}, "b": {0.25, 5, 2}})
	if *s.OwedDelivered != 0.8235 || *s.OwedDeliveredWorst != 0.4 || s.LeftOut != 1 {
		t.Errorf("%g delivered, %g at worst, %d left out; expected 14/17, 0.4 and 1",
			*s.OwedDelivered, *s.OwedDeliveredWorst, s.LeftOut)
	}
}

// The config names none of them, so siblings are equal. Vision's own jobs stand as a third child.
func TestANestedBudgetIsOwedItsPartOfTheWhole(t *testing.T) {
	s := measure(oneNode, figures.Window{To: 3 * h}, nil,
		queued("vision/robots/arms", 8, 0), queued("vision/maps", 8, 0), queued("vision", 8, 0), queued("speech", 8, 0))
	expectTeams(t, s, map[string][3]float64{
		"speech": {0.5, 12}, "vision": {0.1667, 4}, "vision/maps": {0.1667, 4}, "vision/robots/arms": {0.1667, 4},
	})
}

func TestOnePoolDoesNotMakeUpForAnother(t *testing.T) {
	nodes := []work.Inventory{oneNode[0], trace.Node("m", "H800", 8, 0, 0)}
	starved := queued("a", 8, 0)
	starved.Pool = "H800"
	tree := config.Budgets{budget("a", 1, config.PoolShare{Pool: "H800", Share: 3 * config.OneShare}), budget("b", 1)}
	s := measure(nodes, figures.Window{To: h}, tree, ran(queued("a", 8, 0), 0, h), starved)
	expectTeams(t, s, map[string][3]float64{"a": {0.625, 4 + 6, 8}})
	if *s.OwedDelivered != 0.4 {
		t.Errorf("%g was delivered, expected the 4 hours of A100 out of 10", *s.OwedDelivered)
	}
}

func TestWaitsCountJobsThatNeverStarted(t *testing.T) {
	debug := queued("a", 2, 9*h)
	debug.MinRuntime = new(15 * time.Minute)
	sliced := queued("a", 1, h)
	sliced.Attempts = []replay.Attempt{{Start: 2 * h, End: 3 * h, Outcome: replay.Evicted}}
	c := config.Default()
	c.Jobs.MaxProtection = time.Minute // which makes no job a debug job
	jobs := []replay.Job{ran(queued("a", 64, 0), 0, h), queued("a", 64, 2*h), ran(sliced, 5*h, 6*h), debug}
	s := figures.Measure(traceOf(oneNode, jobs), jobs, c, figures.Window{From: h, To: 10 * h})
	want := []figures.Waits{
		{Class: "debug", GPUs: "0-2", Jobs: 1, Mean: 3600, P90: 3600, TotalMean: 3600},
		{Class: "budgeted", GPUs: "0-2", Jobs: 1, Started: 1, Mean: 3600, P90: 3600, TotalMean: 3 * 3600},
		{Class: "budgeted", GPUs: "64+", Jobs: 1, Mean: 8 * 3600, P90: 8 * 3600, TotalMean: 8 * 3600},
	}
	if !reflect.DeepEqual(s.Waits, want) || *s.DebugWaitP90 != 3600 || *s.LargeJobsStarted != 0.5 {
		t.Errorf("got %+v, a debug wait of %g and %g of large jobs started",
			s.Waits, *s.DebugWaitP90, *s.LargeJobsStarted)
	}
}

func TestLostWorkIsCountedApart(t *testing.T) {
	fragile, resumable := queued("a", 4, 0), queued("a", 4, 0)
	fragile.NoRequeue, fragile.Class, fragile.EndedAt = true, work.Unallocated, new(3*h)
	fragile.Attempts = []replay.Attempt{{End: 3 * h, Outcome: replay.Evicted, Lost: 3 * h}}
	resumable.Attempts = []replay.Attempt{{End: h, Outcome: replay.Evicted, Lost: 40 * time.Second}}
	s := measure(oneNode, figures.Window{To: 4 * h}, nil, fragile, resumable)
	want := [2]figures.Loss{
		{Evictions: 1, GPUHours: 0, Share: new(0.0028)}, {Evictions: 1, GPUHours: 12, Share: new(0.75)},
	}
	if got := [2]figures.Loss{s.LostResumable, s.LostNotResumable}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, expected %+v", got, want)
	}
	if got := [3]float64{*s.Goodput, *s.UnallocatedShare, s.Waits[1].TotalMean}; got != [3]float64{0.125, 0.75, 0} {
		t.Errorf("goodput, the unallocated share and the wait of the job that ended are %v", got)
	}
}
