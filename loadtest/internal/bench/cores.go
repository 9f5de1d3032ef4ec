package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// These rows come from the Go benchmarks of the main module, which can reach inside the services.

const placementCore = "./services/placement/core"

func (b *Bench) decisions(ctx context.Context) ([]Row, error) {
	r := b.goTest(ctx, placementCore, "Decision")
	small, large := r.duration("gpus=10000", "p99-ms", time.Millisecond),
		r.duration("gpus=100000", "p99-ms", time.Millisecond)
	return []Row{
		within("a decision on 10,000 GPUs, 100,000 jobs queued, p99", small, time.Millisecond),
		Row{Work: "the same, with ten times of each", Ebb: span(large), Beside: span(small) + " on 10,000"}.atMost(large.Seconds()/small.Seconds(), 3),
	}, r.err
}

func (b *Bench) victims(ctx context.Context) ([]Row, error) {
	r := b.goTest(ctx, placementCore, "EvictionForAGangOfHalfThePool")
	small, large := r.duration("nodes=500", "choice-ms", time.Millisecond),
		r.duration("nodes=5000", "choice-ms", time.Millisecond)
	choice := within("choosing victims for a gang of 250 on 500 full nodes", small, 10*time.Millisecond)
	choice.Ebb += ", and " + span(r.duration("nodes=500", "round-ms", time.Millisecond)) + " with their evictions"
	return []Row{
		choice,
		// Linear is 10 times, and "about" allows half as much again.
		Row{Work: "the same, of 2,500 on 5,000", Ebb: span(large), Beside: span(small) + " on 500"}.atMost(large.Seconds()/small.Seconds(), 15),
	}, r.err
}

func (b *Bench) simulation(ctx context.Context) ([]Row, error) {
	const mostMB = 1000
	r, fleet := b.goTest(ctx, "./services/simulator", "HalfAYear"), "made-up nodes"
	if path := os.Getenv("EBB_BENCH_NODES"); path != "" {
		fleet = filepath.Base(path)
	}
	took := within(fmt.Sprintf("simulating 184 days, %.0f jobs, on %s", r.value("", "jobs"), fleet),
		r.duration("", "simulation-s", time.Second), 30*time.Second)
	took.Ebb += ", and " + span(r.duration("", "training-s", time.Second)) + " training"
	peak := r.value("", "peak-MB")
	return []Row{
		took,
		{
			Work: "its memory", Ebb: megabytes(peak), Beside: "-", Target: "at most " + megabytes(mostMB),
			Verdict: holdsIf(peak <= mostMB),
		},
	}, r.err
}

func (b *Bench) restarts(ctx context.Context) ([]Row, error) {
	r := b.goTest(ctx, "./services/ebb", "Restart")
	var rows []Row
	for _, how := range []string{"stopped", "killed"} {
		young, old := "100000_jobs/"+how, "1000000_jobs/"+how
		quick, slow := r.duration(young, "ns/op", time.Nanosecond), r.duration(old, "ns/op", time.Nanosecond)
		small, large := r.value(young, "peak-MB"), r.value(old, "peak-MB")
		rows = append(rows,
			Row{
				Work: "restart after 1,000,000 jobs, " + how, Ebb: span(slow), Beside: span(quick) + " after 100,000",
			}.atMost(slow.Seconds()/quick.Seconds(), 2),
			Row{Work: "its memory", Ebb: megabytes(large), Beside: megabytes(small) + " after 100,000"}.atMost(large/small, 2))
	}
	return rows, r.err
}

func (b *Bench) verification(ctx context.Context) ([]Row, error) {
	r := b.goTest(ctx, "./services/ebb", "Verify")
	verified, raw := r.value("log", "commits/s"), r.value("raw", "commits/s")
	row := Row{
		Work: "ebb audit verify, commits a second", Ebb: fmt.Sprintf("%.0f", verified),
		Beside: fmt.Sprintf("%.0f, reading raw", raw),
	}
	return []Row{row.atLeast(verified/raw, 0.2)}, r.err
}
