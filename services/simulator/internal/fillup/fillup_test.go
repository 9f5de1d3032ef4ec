package fillup_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/invariant"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/fillup"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

func task(gpus unit.GPUs, cpus unit.CPUs) trace.Task {
	return trace.Task{Resources: work.Resources{GPUs: gpus, CPUs: cpus * unit.CPU, Memory: 8 * unit.GiB}}
}

var tasks = []trace.Task{
	task(0, 12), task(300, 2), task(450, 8), task(700, 2), task(1000, 4), task(1000, 16), task(2000, 24),
}

func TestArrivalsStopJustShortOfTheDemand(t *testing.T) {
	for _, demand := range []unit.GPUs{3 * unit.GPU, 500 * unit.GPU} {
		arrivals, err := fillup.Arrivals(tasks, demand, 1)
		var asked unit.GPUs
		for _, a := range arrivals {
			asked += a.GPUs
		}
		if err != nil || asked > demand || asked+2*unit.GPU <= demand {
			t.Errorf("the arrivals ask for %s GPUs (%v), want within one task of %s", asked, err, demand)
		}
	}
	first, _ := fillup.Arrivals(tasks, 50*unit.GPU, 1)
	again, _ := fillup.Arrivals(tasks, 50*unit.GPU, 1)
	other, _ := fillup.Arrivals(tasks, 50*unit.GPU, 2)
	if !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Error("the arrivals do not follow from the seed")
	}
	for _, task := range tasks {
		if !slices.Contains(first[:len(tasks)], task) {
			t.Errorf("copies came before %+v", task)
		}
	}
}

// fill returns the GPUs that the log shows as given out, once it has checked the invariants.
func fill(t *testing.T, c config.Config) (given unit.GPUs) {
	var nodes []work.Inventory
	for i := range 20 {
		nodes = append(nodes,
			trace.Node(work.NodeName(fmt.Sprint("big", i)), "A", 8, 80*unit.CPU, 512*unit.GiB),
			trace.Node(work.NodeName(fmt.Sprint("small", i)), "B", 2, 64*unit.CPU, 128*unit.GiB))
	}
	cluster, err := fillup.New(c, nodes)
	if err != nil {
		t.Fatal(err)
	}
	checker := invariant.New()
	cluster.Watch = func(commit event.Commit) error {
		for _, e := range commit.Events {
			if placed, ok := e.(event.AttemptPlaced); ok {
				given += placed.Slots[0].GPUs
			}
		}
		return checker.Check(commit)
	}
	arrivals, _ := fillup.Arrivals(tasks, 220*unit.GPU, 1)
	o, err := cluster.Fill(t.Context(), arrivals, func(float64) {})
	if err != nil || o.Allocated != given || o.Placed+o.Dropped != len(arrivals) {
		t.Fatalf("%d tasks came to %+v (%v), and the log gave out %s GPUs", len(arrivals), o, err, given)
	}
	return given
}

func TestEbbFillsAClusterFurtherThanFirstFit(t *testing.T) {
	firstFit := config.Default()
	firstFit.Without = config.Parts{config.Packing}
	if packed, plain := fill(t, config.Default()), fill(t, firstFit); packed <= plain {
		t.Errorf("ebb gave out %s GPUs, and first fit %s", packed, plain)
	}
}
