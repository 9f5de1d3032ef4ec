package demo

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

// History is long enough to hold the end of a month, and so a closed invoice.
const History = 32 * unit.Day

//go:embed cluster.yaml
var clusterFile []byte

// WritePast fills an empty log with what the services decide between two times, on a virtual clock.
func WritePast(ctx context.Context, log *events.Log, from, to time.Time) (err error) {
	past := simulator.Past{From: from, To: to, Nodes: fleet()}
	if past.Config, err = clusterfile.Parse(clusterFile); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 0))
	for at := from; at.Before(to); at = at.Add(time.Minute) {
		for _, j := range arrivals(random, kinds, at, time.Minute) {
			request, err := codec.DecodeRequest(j.user, j.request)
			if err != nil {
				return err
			}
			past.Jobs = append(past.Jobs, simulator.PastJob{
				Request: request, At: at, RunTime: runTimeOf(request.Command),
			})
		}
	}

	var read events.Mark
	writers := map[bus.Service]*events.Writer{}
	return past.Play(ctx, func(service bus.Service, commit event.Commit) (err error) {
		if writers[service] == nil {
			if writers[service], err = log.Lead(ctx, string(service), commit.Time, read); err != nil {
				return err
			}
			read = writers[service].Mark()
		}
		err = writers[service].Append(ctx, commit.Time, read, codec.Each(commit.Events, codec.EncodeEvent))
		read = writers[service].Mark()
		return err
	})
}
