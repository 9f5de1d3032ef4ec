package replay_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

func TestAnElasticGangsWorkScalesWithItsSize(t *testing.T) {
	w := &trace.Trace{
		Nodes: []work.Inventory{trace.Node("n", "A100", 4, 0, 0)},
		Jobs: []trace.Job{
			{
				Name: "gang", Budget: "o", Class: work.Unallocated, MinWorkers: 1, Workers: 8, GPUs: unit.GPU,
				Duration: time.Hour,
			},
			{
				Name: "owner", Budget: "o", Class: work.HP, Workers: 3, GPUs: unit.GPU, Submit: time.Hour,
				Duration: 4 * time.Hour,
			},
		},
	}
	c := config.Default()
	c.Jobs.Notice, c.Jobs.CheckpointEvery, c.Jobs.RestartCost = 0, 0, 0
	jobs, _ := record(t, w, replay.Settings{Config: c, Start: time.Date(2020, 4, 7, 0, 0, 0, 0, time.UTC), Check: true})

	got := codec.Each(jobs[0].Attempts, func(a replay.Attempt) string {
		return fmt.Sprintf("%d for %s", len(a.Nodes), a.End-a.Start)
	})
	if want := []string{"4 for 1h0m0s", "1 for 4h0m0s"}; !slices.Equal(got, want) {
		t.Errorf("got %v, expected its 8 GPU-hours as %v", got, want)
	}
	if s := figures.Measure(w, jobs, c, figures.Window{To: 5 * time.Hour}); *s.Allocation != 1 || *s.Goodput != 1 {
		t.Errorf("got an allocation of %v and a goodput of %v, expected 1", *s.Allocation, *s.Goodput)
	}
}
