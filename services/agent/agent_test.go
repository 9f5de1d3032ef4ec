package agent_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A gateway takes every report at once, and answers when the test says so.
type gateway struct {
	ebbv1.AgentServiceClient
	grpc.ClientStream
	ended       <-chan struct{}
	reports     chan *ebbv1.NodeReport
	assignments chan *ebbv1.Assignment
}

func (g *gateway) Attend(ctx context.Context, _ ...grpc.CallOption) (ebbv1.AgentService_AttendClient, error) {
	g.ended = ctx.Done()
	return g, nil
}

func (g *gateway) Context() context.Context { return context.Background() }
func (g *gateway) AwaitSessions(
	ctx context.Context, _ *ebbv1.AwaitSessionsRequest, _ ...grpc.CallOption,
) (ebbv1.AgentService_AwaitSessionsClient, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (g *gateway) Send(report *ebbv1.NodeReport) error {
	g.reports <- report
	return nil
}

func (g *gateway) Recv() (*ebbv1.Assignment, error) {
	select {
	case assignment := <-g.assignments:
		return assignment, nil
	case <-g.ended:
		return nil, context.Canceled
	}
}

// answer answers the next report, and returns once the agent has done all that follows from that.
func (g *gateway) answer(orders ...*ebbv1.WorkerOrder) {
	lease := &ebbv1.Lease{ReportTime: (<-g.reports).GetSendTime(), Duration: durationpb.New(time.Minute)}
	g.assignments <- &ebbv1.Assignment{Lease: lease, Workers: orders}
	synctest.Wait()
}

// serve runs an agent for as long as a function takes, and returns the name that it went by.
func serve(t *testing.T, dir string, name work.NodeName, meanwhile func(*gateway)) work.NodeName {
	t.Helper()
	a, err := agent.Open(agent.Options{Dir: dir, Name: name, FakeGPUs: new(1), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	synctest.Test(t, func(t *testing.T) {
		g := &gateway{reports: make(chan *ebbv1.NodeReport, 1000), assignments: make(chan *ebbv1.Assignment)}
		go a.Run(t.Context(), g, func() {}) //nolint:errcheck // it ends with the test
		meanwhile(g)
	})
	return a.Inventory.Node
}

func TestNewsGathersWhileAReportIsUnanswered(t *testing.T) {
	var orders []*ebbv1.WorkerOrder
	for rank := range uint32(16) { // as many as it takes up at once; each is news, and needs no process
		orders = append(orders, &ebbv1.WorkerOrder{
			Attempt: &ebbv1.AttemptId{Job: 1, Number: 1}, Worker: rank, Stop: true,
		})
	}
	serve(t, t.TempDir(), "n", func(g *gateway) {
		g.answer(orders...)
		if len(g.reports) != 1 {
			t.Errorf("%d reports are on their way, want 1", len(g.reports))
			return
		}
		g.answer(orders...)
		gone := 0
		for _, w := range (<-g.reports).GetWorkers() {
			if work.Exit(w.GetExit()) == work.NeverStarted {
				gone++
			}
		}
		if gone != len(orders) {
			t.Errorf("the next report has %d exits, want all %d", gone, len(orders))
		}
	})
}

func TestANameIsKeptOnlyOnceItIsAccepted(t *testing.T) {
	dir, unanswered := t.TempDir(), func(g *gateway) { <-g.reports }
	serve(t, dir, "accepted", func(g *gateway) { g.answer() })
	serve(t, dir, "mis typed", unanswered)
	if name := serve(t, dir, "", unanswered); name != "accepted" {
		t.Errorf("the node goes by %q", name)
	}
}
