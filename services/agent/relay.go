package agent

import (
	"context"
	"strconv"
	"sync"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A relay puts the sessions of clients through to the supervisors of the node's workers.
type relay struct {
	client ebbv1.AgentServiceClient
	node   work.NodeName
	root   workerdir.Root
}

// run takes the gateway's offers of sessions until the context ends. Agent.Run reports a gateway that is out of reach.
func (r relay) run(ctx context.Context) {
	var open sync.WaitGroup
	defer open.Wait()
	clock.KeepRunning(ctx, func() {
		offers, err := r.client.AwaitSessions(ctx, &ebbv1.AwaitSessionsRequest{Node: string(r.node)})
		for err == nil {
			var offer *ebbv1.SessionOffer
			offer, err = offers.Recv()
			if err == nil {
				open.Go(func() { r.putThrough(ctx, offer) })
			}
		}
	})
}

// putThrough reports no failure, since the client sees its session end.
func (r relay) putThrough(ctx context.Context, offer *ebbv1.SessionOffer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	gateway, err := r.client.ServeSession(ctx)
	if err != nil ||
		gateway.Send(&ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_OfferId{OfferId: offer.GetId()}}) != nil {
		return
	}
	supervisor, err := r.dialSupervisor(ctx, offer.GetRequest())
	if err != nil {
		_ = gateway.CloseSend()
		_, _ = gateway.Recv()
		return
	}
	defer supervisor.Close()                           //nolint:errcheck // the session is over either way
	_ = supervisor.Send(link.Open(offer.GetRequest())) // one that refuses may have hung up already
	go func() {
		pass(supervisor, gateway)
		_ = gateway.CloseSend()
	}()
	// The gateway ends the stream once it has the supervisor's last frame, or has lost the client.
	pass(gateway, supervisor)
}

// pass copies frames until their source has ended. That the other end has gone shows in the other direction.
func pass(from, to link.Transport) {
	for frame, err := from.Recv(); err == nil; frame, err = from.Recv() {
		_ = to.Send(frame)
	}
}

func (r relay) dialSupervisor(ctx context.Context, request *ebbv1.SessionRequest) (workerdir.Conn, error) {
	job, err := strconv.ParseUint(request.GetJobId(), 10, 64)
	if err != nil {
		return workerdir.Conn{}, err
	}
	socket := workerdir.TerminalSocket
	if len(request.GetCommand()) > 0 {
		socket = workerdir.ExecSocket
	} else if request.GetPort() != 0 {
		socket = workerdir.PortSocket
	}
	attempt := work.AttemptID{Job: work.JobID(job), Number: int(request.GetAttempt())}
	id := work.WorkerID{Attempt: attempt, Rank: int(request.GetWorker())}
	conn, err := r.root.Dir(id).Dial(ctx, socket)
	return workerdir.Framed(conn), err
}
