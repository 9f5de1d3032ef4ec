package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// These rows come from the Go benchmarks of the main module, which can reach inside the services.

const placementCore = "./services/placement/core"

func (b *Bench) decisions(ctx context.Context) (rows []Row, _ error) {
	ours, first := b.goTest(ctx, b.Ours, placementCore, "Decision"), b.goTest(ctx, b.First, placementCore, "Decision")
	for _, size := range []struct {
		gpus, work string
		pause      time.Duration
	}{
		{"gpus=10000", "10,000 GPUs and 100,000 queued jobs", 20 * time.Millisecond},
		{"gpus=100000", "ten times of each", 50 * time.Millisecond},
	} {
		// The first release never broke off a round, so its longest decision was its longest pause.
		pause := within("the longest pause with "+size.work, ours.milliseconds(size.gpus, "pause-ms"), size.pause)
		pause.Beside = inFirstRelease(span(first.milliseconds(size.gpus, "max-ms")))
		rows = append(rows, pause,
			noSlower("a decision's p99 there", ours.milliseconds(size.gpus, "p99-ms"), first.milliseconds(size.gpus, "p99-ms")))
	}
	return rows, errors.Join(ours.err, first.err)
}

func (b *Bench) victims(ctx context.Context) ([]Row, error) {
	const name = "EvictionForAGangOfHalfThePool"
	ours, first := b.goTest(ctx, b.Ours, placementCore, name), b.goTest(ctx, b.First, placementCore, name)
	small, large := ours.milliseconds("nodes=500", "round-ms"), ours.milliseconds("nodes=5000", "round-ms")
	row := within("evicting for a gang of 250 on 500 full nodes, with its events", small, 5*time.Millisecond)
	row.Beside = inFirstRelease(span(first.milliseconds("nodes=500", "round-ms")))
	larger := Row{
		Work: "the same at ten times the size", Ebb: span(large),
		Beside: inFirstRelease(span(first.milliseconds("nodes=5000", "round-ms"))),
	}
	// Linear is 10 times the row above. Half as much again allows for the processor's caches.
	return []Row{row, larger.atMost(large.Seconds()/small.Seconds(), 15)}, errors.Join(ours.err, first.err)
}

func (b *Bench) simulation(ctx context.Context) ([]Row, error) {
	const mostMB, simulator = 1000, "./services/simulator"
	ours, first := b.goTest(ctx, b.Ours, simulator, "HalfAYear"), b.goTest(ctx, b.First, simulator, "HalfAYear")
	fleet := "made-up nodes"
	if path := os.Getenv("EBB_BENCH_NODES"); path != "" {
		fleet = filepath.Base(path)
	}
	work := fmt.Sprintf("simulating 184 days and %.0f jobs on %s, with training", ours.value("", "jobs"), fleet)
	before := first.duration("", "simulation-s", time.Second) + first.duration("", "training-s", time.Second)
	peak := ours.value("", "peak-MB")
	return []Row{
		faster(work, ours.duration("", "ns/op", time.Nanosecond), before, 8),
		{
			Work: "its memory", Ebb: megabytes(peak), Beside: inFirstRelease(megabytes(first.value("", "peak-MB"))),
			Target: "at most " + megabytes(mostMB), Verdict: holdsIf(peak <= mostMB),
		},
	}, errors.Join(ours.err, first.err)
}

func (b *Bench) restarts(ctx context.Context) ([]Row, error) {
	r := b.goTest(ctx, b.Ours, "./services/ebb", "Restart")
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
	r := b.goTest(ctx, b.Ours, "./services/ebb", "Verify")
	verified, raw := r.value("log", "commits/s"), r.value("raw", "commits/s")
	row := Row{
		Work: "ebb audit verify, commits a second", Ebb: fmt.Sprintf("%.0f", verified),
		Beside: fmt.Sprintf("%.0f, reading raw", raw),
	}
	return []Row{row.atLeast(verified/raw, 0.2)}, r.err
}
