package simulator_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

// BenchmarkHalfAYear is ebb sim --nodes FILE --days 184 --policy ebb. Its memory is the process's,
// so it should run alone.
func BenchmarkHalfAYear(b *testing.B) {
	o := simulator.Options{
		NodesPath: fleet(b), Days: 184, Seed: 1, SpotLoad: 1, OutDir: b.TempDir(),
		Config: config.Default(), Policies: []config.Policy{config.Ebb},
		Start:           time.Date(2020, 4, 7, 0, 0, 0, 0, time.UTC),
		CheckpointEvery: time.Hour, RestartCost: 40 * time.Second, Guarantee: time.Hour,
	}
	for b.Loop() {
		if _, err := simulator.Run(b.Context(), o); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(peakBytes(b)/1e6, "peak-MB")
	jobs, err := os.ReadFile(filepath.Join(o.OutDir, "jobs.csv"))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(bytes.Count(jobs, []byte("\n"))-1), "jobs")
}

func peakBytes(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss)
	}
	return 1024 * float64(usage.Maxrss)
}

// fleet returns the nodes file that EBB_BENCH_NODES names, or else makes one up.
func fleet(b *testing.B) string {
	if path := os.Getenv("EBB_BENCH_NODES"); path != "" {
		return path
	}
	b.Log("EBB_BENCH_NODES names no nodes file, so the fleet is made up: 4,278 nodes with 10,410 GPUs")
	file, count := []byte("node_name,gpu_model,gpu_capacity_num,cpu_num\n"), 0
	for pool, p := range []struct{ nodes, gpus int }{{2500, 1}, {902, 1}, {430, 8}, {220, 8}, {126, 8}, {100, 8}} {
		for range p.nodes {
			file, count = fmt.Appendf(file, "n%d,model%d,%d,128\n", count, pool, p.gpus), count+1
		}
	}
	path := filepath.Join(b.TempDir(), "nodes.csv")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}
