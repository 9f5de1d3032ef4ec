package simulator

import (
	"crypto/sha256"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

func TestAGatewayReportsTheSimulatorsMetricsFromItsLog(t *testing.T) {
	// A gateway's report ends at the last commit if its clock is behind, so the run is in the future.
	start, window := time.Date(2150, 1, 5, 0, 0, 0, 0, time.UTC), figures.Window{From: time.Hour, To: 4 * time.Hour}
	watcher := figures.NewWatcher(start, window)
	var commits []event.Commit
	settings := replay.Settings{Config: config.Default(), Start: start, Until: window.To, Watch: func(commit event.Commit, p placement.Service) {
		watcher.Watch(commit, p)
		commits = append(commits, commit)
	}}
	if _, err := replay.Run(t.Context(), crowdedTrace(), settings); err != nil {
		t.Fatal(err)
	}
	simulated := watcher.Report()
	if f := simulated.Total; *f.Fragmentation == 0 || f.StrandedForSpot == 0 || f.NotStarted == 0 || f.Evictions == 0 {
		t.Fatalf("the workload is too easy to tell anything: %+v", f)
	}

	const token = "ebb_test"
	grant := event.TokenGranted{Hash: sha256.Sum256([]byte(token)), Subject: "ada", Role: event.RoleMember}
	client := serve(t, append(commits, event.Commit{Time: start.Add(window.To), Events: []event.Event{grant}}))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
	live, err := client.GetMetrics(ctx, &ebbv1.GetMetricsRequest{Since: durationpb.New(window.To - window.From)})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(codec.EncodeMetrics(simulated), live, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

// crowdedTrace has jobs of every class and several sizes, more than its two pools can take.
func crowdedTrace() *trace.Trace {
	t, pools := &trace.Trace{}, []work.Pool{"A100", "H100"}
	for i := range 4 {
		t.Nodes = append(t.Nodes, trace.Node(work.NodeName(fmt.Sprint("n", i)), pools[i%2], 8, 64*unit.CPU, 0))
	}
	classes := []work.Class{
		work.HP, work.Spot, work.Budgeted, work.Spot, work.Spot, work.Unallocated, work.Unallocated, work.Spot,
	}
	for i := range 70 {
		t.Jobs = append(t.Jobs, trace.Job{
			Name: fmt.Sprint(i), Budget: "a", Class: classes[i%8],
			Constraints: work.Constraints{Models: work.Models(pools[i%2])},
			Workers:     1, GPUs: []unit.GPUs{500, 1000, 3000, 4000, 8000}[i%5], CPUs: 12 * unit.CPU,
			Submit: time.Duration(i) * 200 * time.Second, Duration: time.Duration(10+i%7*10) * time.Minute,
		})
	}
	return t
}

// serve writes commits to a real log, and returns a client of a gateway that follows it.
func serve(t *testing.T, commits []event.Commit) ebbv1.EbbServiceClient {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, log := natstest.Start(t)
	writer, err := log.Lead(t.Context(), "simulator", commits[0].Time, events.Mark{})
	check(err)
	for _, commit := range commits {
		check(writer.Append(t.Context(), commit.Time, events.Mark{}, codec.Each(commit.Events, codec.EncodeEvent)))
	}

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(err)
	served := make(chan error)
	go func() {
		served <- (&gateway.Gateway{
			Conn: conn, Log: log, Logger: natstest.Logger(t), Replicas: 1, RecentJobs: 1,
		}).Serve(t.Context(), listener)
	}()
	client, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	t.Cleanup(func() {
		check(client.Close())
		check(<-served)
	})
	return ebbv1.NewEbbServiceClient(client)
}
