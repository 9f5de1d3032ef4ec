package core_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement"
)

// BenchmarkDecision times each input together with all that the core then does, on a full cluster
// with ten jobs queued for each GPU.
func BenchmarkDecision(b *testing.B) {
	for _, gpus := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("gpus=", gpus), func(b *testing.B) { timeDecisions(b, gpus) })
	}
}

func timeDecisions(b *testing.B, gpus int) {
	const warmUp, submissions = 600, 1000
	t := newTraffic(b, gpus, 1)
	t.fill()
	t.run(warmUp)
	samples := map[input][]time.Duration{}
	t.decided = func(in input, took time.Duration, _ []event.Event) { samples[in] = append(samples[in], took) }
	t.longestPause = 0
	for b.Loop() {
		t.run(submissions)
	}
	// Heartbeats with no news are most inputs, and would hide the rest.
	all := slices.Concat(samples[submission], samples[eviction], samples[cancellation], samples[start], samples[end],
		samples[timer])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(all, 0.5), "p50-ms")
	b.ReportMetric(milliseconds(all, 0.99), "p99-ms")
	b.ReportMetric(milliseconds(all, 1), "max-ms")
	b.ReportMetric(t.longestPause.Seconds()*1000, "pause-ms")
	for in, times := range samples {
		b.ReportMetric(milliseconds(times, 0.5), string(in)+"-p50-ms")
		b.ReportMetric(milliseconds(times, 0.99), string(in)+"-p99-ms")
	}
	state := t.core.State()
	b.Logf("%d jobs live, in %d queues; %.1f%% of the GPUs held; samples: %d submit, %d evict, %d cancel, %d start, %d end, %d timer, %d heartbeat",
		state.LiveJobs(), len(state.Queues.All()), 100*t.held().Float()/float64(gpus),
		len(samples[submission]), len(samples[eviction]), len(samples[cancellation]), len(samples[start]),
		len(samples[end]), len(samples[timer]), len(samples[heartbeat]))
}

// BenchmarkSubmission times submissions that come back to back, behind 100,000 queued jobs.
func BenchmarkSubmission(b *testing.B) {
	t := newTraffic(b, 10_000, 1)
	t.fill()
	for b.Loop() {
		t.submit(t.request(true))
		t.tick()
	}
}

func milliseconds(times []time.Duration, quantile float64) float64 {
	slices.Sort(times)
	return float64(times[min(len(times)-1, int(quantile*float64(len(times))))]) / float64(time.Millisecond)
}

// BenchmarkEvictionForAGangOfHalfThePool times the choice of its victims, and then the round that
// makes that choice again and evicts them.
func BenchmarkEvictionForAGangOfHalfThePool(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			var choices, rounds []time.Duration
			for b.Loop() {
				for range 5 {
					choice, round := evictHalf(b, nodes)
					choices, rounds = append(choices, choice), append(rounds, round)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(choices, 0.5), "choice-ms")
			b.ReportMetric(milliseconds(rounds, 0.5), "round-ms")
		})
	}
}

func evictHalf(b *testing.B, nodes int) (choice, round time.Duration) {
	t := newTraffic(b, 0, 1)
	must(t)(t.core.Configure(t.now, t.config, "", ""))
	for i := range nodes {
		n := campusNode(i)
		n.Pool = "H100"
		must(t)(t.core.Heartbeat(t.now, placement.Report{Inventory: n}))
	}
	for range 8 * nodes {
		t.submit(work.Request{User: "lender", Class: work.Spot, Command: []string{"train"}})
	}
	events, placedAt := t.tick(), t.now
	t.now = t.now.Add(time.Minute)
	for _, e := range events {
		if placed, ok := e.(event.AttemptPlaced); ok {
			startedAt := placedAt.Add(time.Duration(t.random.Int64N(int64(time.Minute))))
			t.core.Observe(t.now, placed.Slots[0].Node,
				[]work.WorkerReport{{WorkerID: work.WorkerID{Attempt: placed.Attempt}, StartedAt: startedAt}})
		}
	}
	t.now = t.now.Add(30 * time.Minute)
	t.tick()

	gang := t.core.State().Job(t.submit(work.Request{
		User: "owner", Class: work.HP, Workers: new(nodes / 2), WorkerGPUs: new(8 * unit.GPU),
		Command: []string{"train"},
	}))
	var chosen int
	choice = timed(func() { chosen = len(t.core.Victims(gang)) })
	round = timed(func() { events = t.tick() })
	if evicted := len(slices.DeleteFunc(events, func(e event.Event) bool {
		return !is[event.AttemptEvicted](e)
	})); chosen != 4*nodes || evicted != chosen {
		b.Fatalf("%d victims were chosen and %d evicted, want %d", chosen, evicted, 4*nodes)
	}
	return choice, round
}
