package study

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

var checked = &study{Options: Options{ErrorModel: MeanUnbiased, Check: true}}

func mustMatchReference(t *testing.T, jobs *trace.Trace, r run) {
	t.Helper()
	simulated, err := replay.Run(t.Context(), jobs, checked.settings(r))
	if err != nil {
		t.Fatal(err)
	}
	for i, end := range reference(jobs, r.policy, r.RestartCost) {
		if *simulated[i].EndedAt != end {
			t.Fatalf("job %s ends at %s, but in the reference at %s", simulated[i].Name, *simulated[i].EndedAt, end)
		}
	}
}

func TestPoliciesMatchANaiveReference(t *testing.T) {
	for mix := range recipes {
		for _, policy := range []config.Policy{config.FCFS, config.EASY, config.SRPT, config.ServerFilling} {
			for _, f := range []Friction{{0, 0}, {2, 3 * time.Minute}} {
				t.Run(fmt.Sprint(mix, "/", policy, "/", f), func(t *testing.T) {
					r := run{mix, policy, f, 500, 1}
					mustMatchReference(t, checked.workload(r), r)
				})
			}
		}
	}
}

// A sample that pins the mean down is too long for the simulator in a quick test. So the simulator
// must match the reference job for job on a short one, and the reference the formula on a long one.
func TestFCFSIsAnMMcQueue(t *testing.T) {
	const erlang = 1.8769
	mm8 := recipe{gpus: 8, load: 0.9, sizes: []size{{1, 1}}}
	mustMatchReference(t, mm8.generate(3000, 1), run{policy: config.FCFS})

	var long sample
	for seed := range uint64(20) {
		jobs := mm8.generate(50_000, seed+1)
		ended := make([]replay.Job, len(jobs.Jobs))
		for i, end := range reference(jobs, config.FCFS, 0) {
			ended[i] = replay.Job{Job: &jobs.Jobs[i], EndedAt: &end}
		}
		long.outcomes = append(long.outcomes, measure(ended))
	}
	got := long.completion(allSizes)
	standardError := got.Deviation / math.Sqrt(float64(len(got.BySeed)))
	if math.Abs(got.Mean-erlang) > 3*standardError || standardError > 0.02*erlang {
		t.Errorf("the mean completion time is %.4f with a standard error of %.4f, expected %.4f within three of those",
			got.Mean, standardError, erlang)
	}
}

func TestServerFillingLeavesNoGPUIdleThatTheJobsCouldFill(t *testing.T) {
	for mix := range recipes {
		r := run{mix, config.ServerFilling, Friction{1, 3 * time.Minute}, 1000, 2}
		settings, crowded := checked.settings(r), 0
		settings.Watch = func(commit event.Commit, p placement.Service) {
			var wanted unit.GPUs
			for j := range p.State().Jobs() {
				wanted += j.GPUs()
			}
			// GPUs that are held count as busy: their victims leave within the same instant.
			node := p.State().Nodes()[0]
			if busy := node.Size.GPUs - node.Soon.GPUs(); busy != min(wanted, node.Size.GPUs) {
				t.Fatalf("in mix %s at %s the jobs want %s GPUs, and have %s",
					mix, commit.Time.Sub(start), wanted, busy)
			}
			if wanted > node.Size.GPUs {
				crowded++
			}
		}
		if _, err := replay.Run(t.Context(), checked.workload(r), settings); err != nil || crowded < r.jobs {
			t.Errorf("mix %s was crowded at %d commits, expected at least %d: %v", mix, crowded, r.jobs, err)
		}
	}
}
