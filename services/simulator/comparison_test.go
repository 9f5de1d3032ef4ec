package simulator_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

// exampleOptions simulate the manual's sacct file.
func exampleOptions(t *testing.T) simulator.Options {
	return simulator.Options{
		JobsPath: "../../docs/examples/sacct.txt", NodesPath: "16x8", OutDir: t.TempDir(), Config: config.Default(),
		SpotLoad: 1, CheckpointEvery: time.Hour, RestartCost: 40 * time.Second, Guarantee: time.Hour, LiveNotice: true,
	}
}

func simulate(t *testing.T, o simulator.Options) simulator.Result {
	t.Helper()
	result, err := simulator.Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRelabellingASitesOwnJobsIsNoGain(t *testing.T) {
	o := exampleOptions(t)
	o.SpotFraction = new(0.5)
	result := simulate(t, o)
	ebb, slurm := result.Summaries[0], result.Summaries[1]
	if ebb.RecoveredGPUHours != 0 || slurm.Policy != config.Slurm {
		t.Errorf("%g GPU-hours are recovered, against %s", ebb.RecoveredGPUHours, slurm.Policy)
	}
	// This is the mean of Start less Submit in the file.
	if waited := ebb.AllJobs.Real; waited == nil || *waited != 1081.8 || len(ebb.ByTeam) != 4 || len(ebb.BySize) != 3 {
		t.Errorf("the waits are %+v", ebb.Records)
	}
	page, err := os.ReadFile(filepath.Join(o.OutDir, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	for text, wanted := range map[string]bool{
		"lending adds no work": true, "Mean wait by team": true, "Where ebb is worse": true, "notice=2m": true,
		"GPU-hours recovered": false, "earned": false, "Revenue": false,
	} {
		if strings.Contains(string(page), text) != wanted {
			t.Errorf("the report should have %q: %t", text, wanted)
		}
	}

	o.SpotLoad = 2
	if more := simulate(t, o).Summaries[0]; more.RecoveredGPUHours == 0 || more.AllJobs.Real != nil {
		t.Errorf("with added jobs, %g GPU-hours are recovered, and the real wait is %v",
			more.RecoveredGPUHours, more.AllJobs.Real)
	}
}

func TestRunsThatRefuseDifferentJobsAreNotComparedAsEqual(t *testing.T) {
	o := exampleOptions(t)
	o.NodesPath, o.SpotFraction, o.Guarantee, o.Until = "2x8", new(1.0), 4*time.Hour, 96*time.Hour
	o.Policies = []config.Policy{config.Slurm, config.Ebb}
	answer := simulate(t, o).Answer
	if all := answer.Waits[0][1]; !strings.Contains(strings.Join(answer.Sentences, " "), "not have the same jobs") ||
		all[5] != "" {
		t.Errorf("the answer is %q, with the row %q", answer.Sentences, all)
	}
}

func TestWithoutSpotJobsEbbKeepsUpWithBackfill(t *testing.T) {
	o := exampleOptions(t)
	o.Policies = []config.Policy{config.Ebb, config.EASY, config.Slurm}
	runs := simulate(t, o).Summaries
	for _, other := range runs[1:] {
		if ebb := *runs[0].OwnerWaitMean; ebb > 1.1**other.OwnerWaitMean {
			t.Errorf("the mean wait is %g s under ebb, and %g s under %s", ebb, *other.OwnerWaitMean, other.Policy)
		}
	}
}

func TestLabellingsAreDifferentDrawsWithOneRowForEachPolicy(t *testing.T) {
	o := exampleOptions(t)
	o.SpotFraction, o.Labellings = new(0.5), []int{3, 4}
	result := simulate(t, o)
	first, second := float64(result.Summaries[0].Evictions), float64(result.Summaries[1].Evictions)
	// With one degree of freedom, Student's t at 97.5% is 12.706.
	want := fmt.Sprintf("%.0f ± %.0f", math.Round((first+second)/2), 12.706*math.Abs(first-second)/2)
	if table := result.Tables()[0]; first == second || len(table) != 3 || table[1][1] != want {
		t.Errorf("the draws have %g and %g evictions, and the table is %q, want %s", first, second, table, want)
	}
	if _, err := os.Stat(filepath.Join(o.OutDir, "labels=4", "slurm", "runs.csv")); err != nil {
		t.Error(err)
	}
}
