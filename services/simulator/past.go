package simulator

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Past is what a made-up cluster was given between two times.
type Past struct {
	From, To time.Time
	Config   config.Config
	Nodes    []work.Inventory
	Jobs     []PastJob // by time
}

// A PastJob states its number of workers.
type PastJob struct {
	work.Request
	At      time.Time
	RunTime time.Duration
}

// Play runs the services through a past, and hands over each commit that they decide.
func (p Past) Play(ctx context.Context, keep func(writer bus.Service, commit event.Commit) error) error {
	t := &trace.Trace{}
	for _, j := range p.Jobs {
		t.Jobs = append(t.Jobs, trace.Job{
			Budget: j.Budget, Workers: *j.Workers, Submit: j.At.Sub(p.From), Duration: j.RunTime,
			Recorded: &trace.Recorded{Request: j.Request, Leave: p.Config.Jobs.Notice / 4},
		})
	}
	_, err := replay.Run(ctx, t, replay.Settings{
		Start: p.From, Until: p.To.Sub(p.From), Script: []replay.Change{{Do: p.setUp}}, Keep: keep,
	})
	return err
}

func (p Past) setUp(now time.Time, service placement.Service) error {
	_, err := service.Configure(now, p.Config, "", "a made-up cluster")
	for i := 0; i < len(p.Nodes) && err == nil; i++ {
		_, err = service.Heartbeat(now, placement.Report{Inventory: p.Nodes[i]})
	}
	return err
}
