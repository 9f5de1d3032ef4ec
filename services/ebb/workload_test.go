package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/placement"
)

const (
	workloadNodes = 4
	// jobsInAWave are submitted, placed, started, ended and charged together.
	jobsInAWave  = 20
	stepsInAWave = 3
)

// A workload has the real placement and billing write finished jobs into the log of a stopped ebb up.
type workload struct {
	place    placement.Service
	bill     billing.Service
	now      time.Time
	random   *rand.Rand
	folded   events.Position // when the log was last closed
	finished int

	ctx     context.Context
	log     *events.Log
	read    events.Mark
	writers map[shell.Service]*events.Writer
}

func newWorkload(start time.Time) *workload {
	return &workload{place: placement.New(), bill: billing.New(), now: start.UTC(), random: rand.New(rand.NewPCG(1, 2))}
}

// open serves a store without syncing each write, which leaves the same files sooner.
func (w *workload) open(t testing.TB, dir string) (closeLog func()) {
	srv := must(server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir, MaxPayload: events.MaxCommitSize,
	}))
	srv.Start()
	if !srv.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(srv)))
	w.ctx, w.log = t.Context(), must(events.Create(t.Context(), conn, 1))
	for commit, err := range codec.DecodeCommits(w.log.Read(w.ctx, w.folded)) {
		must(0, err)
		must(0, event.ApplyAll(w.place, commit.Time, commit.Events))
		must(0, event.ApplyAll(w.bill, commit.Time, commit.Events))
		w.now = unit.Later(w.now, commit.Time)
	}
	w.writers = map[shell.Service]*events.Writer{
		w.place: must(w.log.Lead(w.ctx, "placement", w.now, w.read)),
		w.bill:  must(w.log.Lead(w.ctx, "billing", w.now, w.read)),
	}
	w.place.Lead(w.now)
	w.report(nil)
	w.step(0)
	return func() {
		w.folded = must(w.log.Head(w.ctx))
		conn.Close()
		srv.Shutdown()
		srv.WaitForShutdown()
	}
}

func (w *workload) logBytes() uint64 { return must(w.log.Size(w.ctx)) }

// wave finishes jobsInAWave more jobs, with so long between its steps.
func (w *workload) wave(gap time.Duration) {
	var jobs []work.JobID
	for range jobsInAWave {
		jobs = append(jobs, must(w.place.Submit(w.now, work.Request{
			ID: fmt.Sprintf("%016x", w.random.Uint64()), User: fmt.Sprint("user", w.random.IntN(50)),
			Name:       fmt.Sprint("run-", w.finished+len(jobs)),
			Command:    []string{"python", "train.py", "--seed", fmt.Sprint(w.random.Uint32())},
			WorkingDir: "/data/experiments", TotalGPUs: new(unit.GPU),
		})))
	}
	w.step(gap)
	workers := map[work.NodeName][]work.WorkerReport{}
	for _, id := range jobs {
		attempt := w.place.State().Job(id).Attempt
		node := attempt.Slots[0].Node
		workers[node] = append(workers[node], work.WorkerReport{
			WorkerID: work.WorkerID{Attempt: attempt.ID}, StartedAt: w.now,
		})
	}
	w.report(workers)
	w.step(gap)
	for _, reports := range workers {
		for i := range reports {
			reports[i].Exit, reports[i].ExitedAt = work.Exited, w.now
		}
	}
	w.report(workers)
	w.step(gap)
	w.finished += jobsInAWave
	if w.place.State().LiveJobs() > 0 {
		panic("a job of the workload has not ended")
	}
}

func (w *workload) report(workers map[work.NodeName][]work.WorkerReport) {
	for i := range workloadNodes {
		name := work.NodeName(fmt.Sprint("n", i))
		node := work.Inventory{Node: name, AgentID: string(name), Pool: "A100", CPUs: 64 * unit.CPU, Memory: 1 << 39}
		for device := range 8 {
			node.Devices = append(node.Devices, fmt.Sprint(name, "-", device))
		}
		must(w.place.Heartbeat(w.now, placement.Report{Inventory: node, Workers: workers[name]}))
	}
}

// step commits what each service decides, and lets time pass.
func (w *workload) step(gap time.Duration) {
	for _, turn := range [][2]shell.Service{{w.place, w.bill}, {w.bill, w.place}} {
		writer, reader := turn[0], turn[1]
		if decided := must(writer.Wake(w.ctx, w.now, 0)); len(decided) > 0 {
			must(0, event.ApplyAll(reader, w.now, decided))
			if last := w.writers[reader].Last(); last > w.read.Position {
				w.read = must(w.log.Get(w.ctx, last)).Mark
			}
			must(0, w.writers[writer].Append(w.ctx, w.now, w.read, codec.Each(decided, codec.EncodeEvent)))
		}
	}
	w.now = w.now.Add(gap)
}
