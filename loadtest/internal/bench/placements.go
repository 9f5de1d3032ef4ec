package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Requests and bare publishes take turns, so that both meet the same disk and the same idle CPUs.
const (
	placementSamples = 300
	placementPause   = 20 * time.Millisecond
	placementNodes   = 16
	placementJobTime = time.Second
	// bareMessage is about the bytes of a commit that places one job.
	bareMessage = 400
)

func (b *Bench) placements(ctx context.Context) (_ []Row, err error) {
	up, err := b.up(ctx, b.Ours, "--no-node")
	if err != nil {
		return nil, err
	}
	defer up.Stop()
	nodes, err := fleet.Join(ctx, up.Admin, fleet.Options{Nodes: placementNodes})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, leave(nodes)) }()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	bare, stop, err := b.bareStream(ctx)
	if err != nil {
		return nil, fmt.Errorf("start a bare JetStream: %w", err)
	}
	defer stop()

	var ours, floor latency.Sample
	ids, message := generator.RequestIDs(), make([]byte, bareMessage)
	for i := range placementSamples {
		time.Sleep(placementPause)
		began := time.Now()
		if _, err := bare.Publish(ctx, "bare", message); err != nil {
			return nil, err
		}
		floor = append(floor, time.Since(began))

		request := generator.Job(program.WholeGPU, placementJobTime)
		request.RequestId = ids(i)
		time.Sleep(placementPause)
		began = time.Now()
		if err := place(ctx, up.Admin.API(), request); err != nil {
			return nil, err
		}
		ours = append(ours, time.Since(began))
	}
	b.note("Ebb: %v", ours)
	b.note("a bare publish: %v", floor)
	row := Row{
		Work: "API request to committed placement, median", Ebb: span(ours.Median()),
		Beside: span(floor.Median()) + ", one synced publish",
	}
	return []Row{row.atMost(ours.Median().Seconds()/floor.Median().Seconds(), 5)}, nil
}

// place returns once the API shows the job with an attempt, which it does only after the commit.
func place(ctx context.Context, api ebbv1.EbbServiceClient, request *ebbv1.SubmitJobRequest) error {
	job, err := api.SubmitJob(ctx, request)
	for err == nil && len(job.GetAttempts()) == 0 {
		job, err = api.GetJob(ctx, &ebbv1.GetJobRequest{Id: job.GetId()})
	}
	return err
}

// bareStream runs JetStream as ebb up does: in the process, with no socket, syncing every message.
func (b *Bench) bareStream(ctx context.Context) (_ jetstream.JetStream, stop func(), err error) {
	dir, err := os.MkdirTemp(b.Dir, "nats")
	if err != nil {
		return nil, nil, err
	}
	embedded, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir, SyncAlways: true,
	})
	if err != nil {
		return nil, nil, err
	}
	embedded.Start()
	defer func() {
		if err != nil {
			embedded.Shutdown()
		}
	}()
	if !embedded.ReadyForConnections(time.Minute) {
		return nil, nil, errors.New("it did not become ready")
	}
	conn, err := nats.Connect("", nats.InProcessServer(embedded), nats.NoReconnect())
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, nil, err
	}
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "bare", Storage: jetstream.FileStorage})
	return js, embedded.Shutdown, err
}
