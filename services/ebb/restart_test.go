package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// BenchmarkRestart times ebb up from its start until every part but the ledger is ready, and reads
// its peak memory once the ledger is too. The jobs are all of the last day, so that their request
// ids are still remembered, and the snapshots are nearly a stride old.
func BenchmarkRestart(b *testing.B) {
	for _, jobs := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(jobs, "_jobs"), func(b *testing.B) {
			c := clusterIn(b.TempDir())
			c.age(b, jobs)
			b.Run("stopped", func(b *testing.B) { c.measureRestarts(b, syscall.SIGTERM) })
			b.Run("killed", func(b *testing.B) { c.measureRestarts(b, syscall.SIGKILL) })
		})
	}
}

// age leaves a data directory with about so many finished jobs, all in its ledger.
func (c *cluster) age(b *testing.B, jobs int) {
	const span, stale = 20 * time.Hour, snapshot.Stride * 31 / 32 // the rest of the stride is for what the restarts write
	w := newWorkload(time.Now().Add(-span))
	closeLog := w.open(b, c.path("data/nats"))
	for staleJobs := 0; w.finished+staleJobs < jobs; staleJobs = stale * w.finished / int(w.logBytes()) {
		w.wave(span / time.Duration(jobs/jobsInAWave*stepsInAWave))
	}
	snapshotAt := w.logBytes()
	closeLog()
	first := c.restart(b)
	first.awaitLedger(c)
	first.end(syscall.SIGTERM)

	closeLog = w.open(b, c.path("data/nats"))
	for w.logBytes() < snapshotAt+stale {
		w.wave(time.Millisecond)
	}
	b.Logf("%d jobs took %d commits and %d MB. Without snapshots, a start took %v",
		w.finished, must(w.log.Head(w.ctx)), w.logBytes()/1e6, first.ready)
	closeLog()
	second := c.restart(b)
	second.awaitLedger(c)
	second.end(syscall.SIGTERM)
}

func (c *cluster) measureRestarts(b *testing.B, signal syscall.Signal) {
	var ready, ledger, cpu time.Duration
	var peak, enginePeak float64
	c.restart(b).end(signal)
	for b.Loop() {
		r := c.restart(b)
		r.until("ledger: leader")
		ready, ledger = ready+r.ready, ledger+time.Since(r.began)
		peak += peakMegabytes(fmt.Sprint(r.Process.Pid))
		for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.Process.Pid))) {
			for child := range strings.FieldsSeq(string(must(os.ReadFile(list)))) {
				enginePeak += peakMegabytes(child)
			}
		}
		cpu += cpuTime(r.Process.Pid)
		r.end(signal)
		if !r.saidOfEverySnapshot("starting from a snapshot") || strings.Contains(r.said(), "took a snapshot") {
			b.Fatalf("the snapshots are not as they were left:\n%s", r.said())
		}
	}
	n := float64(b.N)
	b.ReportMetric(float64(ready)/n, "ns/op")
	b.ReportMetric(peak/n, "peak-MB")
	b.ReportMetric(cpu.Seconds()/n, "cpu-s")
	b.ReportMetric(ledger.Seconds()/n, "with-ledger-s")
	b.ReportMetric(enginePeak/n, "engine-MB")
}

// A restart is one run of ebb up.
type restart struct {
	service
	b     *testing.B
	began time.Time
	ready time.Duration
}

func (c *cluster) restart(b *testing.B) *restart {
	r := &restart{service: service{monitor: freeAddress(b)}, b: b, began: time.Now()}
	r.daemon = c.detach(c.command(context.Background(), "up", "--data-dir", c.path("data"), "--listen", "127.0.0.1:0",
		"--monitor", r.monitor, "--no-node", "--verbose"))
	b.Cleanup(func() { r.end(syscall.SIGTERM) })
	r.until("placement: leader", "demand-estimator: leader", "quota-allocator: leader", "preemption-cost: leader",
		"billing: leader", "delivery: leader", "gateway: leader", "api: serving")
	r.ready = time.Since(r.began)
	return r
}

// longPatience allows for folding a million jobs without a snapshot, and copying them to the ledger.
const longPatience = 20 * time.Minute

func (r *restart) until(states ...string) {
	for ticks := time.Tick(10 * time.Millisecond); len(states) > 0; <-ticks {
		for said := r.probe(r.b.Context(), "/readyz"); len(states) > 0 && strings.Contains(said, states[0]); {
			states = states[1:]
		}
		if time.Since(r.began) > longPatience || r.Process.Signal(syscall.Signal(0)) != nil {
			r.b.Fatalf("gave up waiting for %v:\n%s", states, r.said())
		}
	}
}

// awaitLedger asks for a report, which is refused while the ledger lags.
func (r *restart) awaitLedger(c *cluster) {
	for ticks := time.Tick(time.Second); ; <-ticks {
		if said, err := c.command(r.b.Context(), "usage").CombinedOutput(); err == nil {
			return
		} else if time.Since(r.began) > longPatience {
			r.b.Fatalf("gave up waiting for the ledger: %s", said)
		}
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func peakMegabytes(pid string) float64 {
	return must(strconv.ParseFloat(string(highWaterMark.FindSubmatch(must(os.ReadFile("/proc/" + pid + "/status")))[1]),
		64)) * 1024 / 1e6
}

func cpuTime(pid int) time.Duration {
	const tick, user, system = 10 * time.Millisecond, 13, 14
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))
	return time.Duration(must(strconv.Atoi(fields[user]))+must(strconv.Atoi(fields[system]))) * tick
}
