package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

// build leaves the race detector out, since two cores could not run that many processes under it.
// The overlay changes nothing unless a fault asks for a wrong clock, so one binary serves for both.
func build(t *testing.T, packages ...string) (dir string) {
	dir = t.TempDir()
	if _, err := process.Output(exec.CommandContext(t.Context(), "go",
		append([]string{
			"build", "-C", "../../..", "-overlay", "loadtest/internal/faults/testdata/overlay.json", "-ldflags=-s",
			"-o", dir,
		}, packages...)...)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func showLogs(t *testing.T, dir string) {
	const most = 4 << 10
	paths, _ := filepath.Glob(filepath.Join(dir, "*.log")) // the pattern is sound
	for _, path := range paths {
		log, _ := os.ReadFile(path)
		said, _, _ := strings.Cut(string(log), "SIGQUIT")
		t.Logf("%s:\n%s", filepath.Base(path), said[max(0, len(said)-most):])
	}
}

func TestEveryKindOfFaultLosesAndDoublesNothing(t *testing.T) {
	bin := build(t, "github.com/ebb-scheduler/ebb/services/ebb", "github.com/nats-io/nats-server/v2")
	o := Options{
		Ebb: filepath.Join(bin, "ebb"), NATS: filepath.Join(bin, "nats-server"), Dir: t.TempDir(), Progress: t.Output(),
		Seed: 1, Faults: EveryKind, Lease: 2 * time.Second, NodeLease: 5 * time.Second, Outage: 5 * time.Second,
	}
	o.WrongClockEbb = o.Ebb
	result, err := Run(t.Context(), o)
	if err != nil {
		showLogs(t, o.Dir)
		t.Fatal(err)
	}
	t.Log(result)
	if len(result.Findings) > 0 || len(result.Takeovers) != 2 {
		showLogs(t, o.Dir)
		t.Errorf("want two takeovers and no findings:\n%s", strings.Join(result.Findings, "\n"))
	}
}

func TestASeedFixesThePlan(t *testing.T) {
	plan := func(seed uint64, faults int) []Fault {
		return Options{
			Seed: seed, Faults: faults, Lease: 3 * time.Second, NodeLease: 10 * time.Second, Outage: time.Minute,
		}.plan()
	}
	long := plan(1, 200)
	if !slices.Equal(long[:50], plan(1, 50)) || slices.Equal(long, plan(2, 200)) {
		t.Error("the plan does not follow from the seed alone")
	}
	for _, kind := range slices.Concat(weightedKinds, slowKinds, []Kind{Outage}) {
		is := func(f Fault) bool { return f.Kind == kind }
		if !slices.ContainsFunc(long[:EveryKind], is) || !slices.ContainsFunc(long[EveryKind:], is) {
			t.Errorf("the opening or the rest never has to %s", kind)
		}
	}
}
