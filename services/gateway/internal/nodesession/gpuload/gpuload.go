// Package gpuload keeps the latest GPU readings from each node. Gateways share the readings over the bus and never
// store them. A new gateway has them within one heartbeat.
package gpuload

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

const (
	subject = "ebb.telemetry.gpus"
	// staleAfter is some heartbeats.
	staleAfter = 30 * time.Second
	// idleAfter leaves a job time to load its data or write a checkpoint.
	idleAfter = 10 * time.Minute
)

// Readings has one entry for each node that has reported on GPUs. The zero Readings is empty.
type Readings struct {
	mu    sync.RWMutex
	nodes map[work.NodeName]nodeReadings
}

type nodeReadings struct {
	at      time.Time
	gpus    []*ebbv1.GpuReport
	workers map[work.WorkerID]*ebbv1.GpuUse
}

// Publish tells every gateway of a report that placement has accepted.
func Publish(bus port.Bus, report *ebbv1.NodeReport) error {
	if len(report.GetGpus()) == 0 {
		return nil
	}
	data, err := proto.Marshal(&ebbv1.NodeReport{
		Inventory: &ebbv1.Inventory{Node: report.GetInventory().GetNode()}, Gpus: report.GetGpus(),
		Workers: report.GetWorkers(),
	})
	if err != nil {
		return err
	}
	return bus.Publish(subject, data)
}

// Follow fills the board until the context ends.
func (all *Readings) Follow(ctx context.Context, bus port.Bus) error {
	subscription, err := bus.Subscribe(subject, func(msg *port.Message) {
		if report := new(ebbv1.NodeReport); proto.Unmarshal(msg.Data, report) == nil {
			all.note(report)
		}
	})
	if err == nil {
		context.AfterFunc(ctx, subscription.Close)
	}
	return err
}

func (all *Readings) note(report *ebbv1.NodeReport) {
	r := nodeReadings{at: time.Now(), gpus: report.GetGpus(), workers: map[work.WorkerID]*ebbv1.GpuUse{}}
	for _, w := range report.GetWorkers() {
		r.workers[work.WorkerID{Attempt: codec.DecodeAttemptID(w.GetAttempt()), Rank: int(w.GetWorker())}] = w.GetGpuUse()
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.nodes == nil {
		all.nodes = map[work.NodeName]nodeReadings{}
	}
	all.nodes[work.NodeName(report.GetInventory().GetNode())] = r
}

func (all *Readings) recent(node work.NodeName) nodeReadings {
	all.mu.RLock()
	defer all.mu.RUnlock()
	if r := all.nodes[node]; time.Since(r.at) < staleAfter {
		return r
	}
	return nodeReadings{}
}

// Load returns how busy a GPU is, or nil.
func (all *Readings) Load(node work.NodeName, device int) *ebbv1.GpuLoad {
	if gpus := all.recent(node).gpus; device < len(gpus) {
		return gpus[device].GetLoad()
	}
	return nil
}

// Use returns what an attempt makes of its GPUs, or nil unless that is known of every worker.
// It has been quiet for as long as its busiest worker has.
func (all *Readings) Use(attempt work.AttemptID, workers []*ebbv1.Worker) (use *ebbv1.GpuUse, idle bool) {
	var loads []*ebbv1.GpuLoad
	var quiet time.Duration
	for rank, w := range workers {
		own := all.recent(work.NodeName(w.GetNode())).workers[work.WorkerID{Attempt: attempt, Rank: rank}]
		if own == nil {
			return nil, false
		}
		if d := own.GetQuietDuration().AsDuration(); rank == 0 || d < quiet {
			quiet = d
		}
		loads = append(loads, own.GetLoad())
	}
	return &ebbv1.GpuUse{Load: codec.SumLoads(loads), QuietDuration: durationpb.New(quiet)}, quiet >= idleAfter
}
