package rpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// maxReportedWorkers leaves room for a full node and as many workers again that are on their way out.
const maxReportedWorkers = 2048

// maxNodeSkew is how far a node's clock may be off without a warning. Ebb does not rely on it, but jobs may.
const maxNodeSkew = 30 * time.Second

// A grant is placement's answer to a node's report.
type grant struct {
	node  work.NodeName
	lease *ebbv1.Lease
}

// An attendance is one agent's stream of reports and assignments.
type attendance struct {
	*Server
	stream grpc.BidiStreamingServer[ebbv1.NodeReport, ebbv1.Assignment]
	spans  handover

	granted  grant       // the last that was passed on
	extended uint64      // the serial of the last maintenance lease that was sent
	joined   atomic.Bool // whether the node has been seen in the cluster
}

// Attend implements ebb.v1.AgentService. A lease is only ever sent with an assignment that is at
// least as new, so an agent cannot act on orders that it has been cut off from.
func (s *Server) Attend(stream grpc.BidiStreamingServer[ebbv1.NodeReport, ebbv1.Assignment]) error {
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	a := &attendance{Server: s, stream: stream}
	defer a.spans.end()
	grants := make(chan grant)
	go func() { cancel(a.relay(ctx, grants)) }()

	var changed <-chan struct{} // nil until placement has accepted the node
	for {
		var lease *ebbv1.Lease
		select {
		case g := <-grants:
			if s.leaving.Load() && a.granted.lease != nil {
				continue // it would replace the maintenance lease
			}
			a.granted, lease = g, g.lease
		case <-changed:
		case <-ctx.Done():
			return a.end(ctx)
		}
		var err error
		if changed, err = a.send(ctx, lease); err != nil {
			return err
		}
	}
}

// end makes sure that the node has its maintenance lease before a gateway that is stopping hangs up.
func (a *attendance) end(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, errStopping) && a.granted.lease != nil {
		_, _ = a.send(context.WithoutCancel(ctx), nil) // the stream ends either way
	}
	if errors.Is(cause, io.EOF) {
		return nil
	}
	return cause
}

// send gives the node its orders, and returns a channel that closes when they may have changed.
func (a *attendance) send(ctx context.Context, lease *ebbv1.Lease) (changed <-chan struct{}, _ error) {
	orders, changed := a.View.Assignment(a.granted.node)
	if orders.Joined {
		a.joined.Store(true)
	}
	orders.Lease = lease
	if ext, last := orders.Extension, a.granted.lease; ext.Serial > last.GetSerial() && (lease != nil || ext.Serial > a.extended) {
		// Placement extended the leases after its last answer. It counts from that report or later.
		orders.Lease = &ebbv1.Lease{ReportTime: last.GetReportTime(), Duration: durationpb.New(ext.Duration), Serial: last.GetSerial()}
		a.extended = ext.Serial
	}
	if orders.Lease != nil {
		orders.Receipt = a.receipts.Load().Issue(orders.Mark)
	}
	a.spans.begin(a.granted.node, orders.GetWorkers())
	if err := a.giveVariables(ctx, orders); err != nil {
		return nil, err
	}
	if err := a.stream.Send(orders.Assignment); err != nil {
		return nil, err
	}
	a.spans.end()
	return changed, nil
}

// relay passes a node's reports to placement.
func (a *attendance) relay(ctx context.Context, grants chan<- grant) error {
	for first := true; ; first = false {
		report, err := a.stream.Recv()
		if err != nil {
			return err
		}
		node := report.GetInventory().GetNode()
		if err := cmp.Or(speaksFor(ctx, node), checkReport(report)); err != nil {
			return err
		}
		if first {
			if err := a.greet(ctx, report); err != nil {
				return err
			}
		}
		reply, err := a.command(ctx, &busv1.Command{Kind: &busv1.Command_Report{Report: report}, Joined: a.joined.Load()})
		if err != nil {
			return err
		}
		_ = gpuload.Publish(a.Conn, report) // the next heartbeat brings newer readings
		lease := &ebbv1.Lease{ReportTime: report.GetSendTime(), Duration: reply.GetLease(), Serial: reply.GetLeaseSerial()}
		select {
		case grants <- grant{work.NodeName(node), lease}:
		case <-ctx.Done():
			return nil
		}
	}
}

// greet looks at the first report of a stream.
func (a *attendance) greet(ctx context.Context, report *ebbv1.NodeReport) error {
	if ahead := time.Until(report.GetSendTime().AsTime()); ahead.Abs() > maxNodeSkew {
		a.Logger.Warn("clock skew: a node's clock differs from this machine's",
			"node", report.GetInventory().GetNode(), "ahead", ahead.Round(time.Second))
	}
	return a.checkReceipt(ctx, report)
}

// ExtendLeases is for a gateway that is about to stop. It may be the last, so its nodes get a
// maintenance lease. Those that reach another gateway give that up with their next report.
func (s *Server) ExtendLeases(ctx context.Context) error {
	s.leaving.Store(true)
	if !s.View.HasWorkToKeep() {
		return nil
	}
	reply, err := bus.Placement.Call(ctx, s.Conn, &busv1.Command{Kind: &busv1.Command_ExtendLeases{ExtendLeases: true}})
	if err != nil {
		return err
	}
	return s.View.Reach(ctx, reply.GetPosition())
}

func checkReport(report *ebbv1.NodeReport) error {
	if !report.GetSendTime().IsValid() {
		return invalid("send_time is missing, expected the time by the node's clock")
	}
	if n := len(report.GetWorkers()); n > maxReportedWorkers {
		return invalid("workers has %d entries, expected at most %d", n, maxReportedWorkers)
	}
	for _, w := range report.GetWorkers() {
		if ebbv1.Exit_name[int32(w.GetExit())] == "" || w.GetExitCode() < 0 {
			return invalid("a worker has exit %d and exit_code %d, expected a known exit and no negative code", w.GetExit(), w.GetExitCode())
		}
	}
	return nil
}

// SaveOutput implements ebb.v1.AgentService.
func (s *Server) SaveOutput(ctx context.Context, r *ebbv1.SaveOutputRequest) (*ebbv1.SaveOutputResponse, error) {
	if err := speaksFor(ctx, r.GetNode()); err != nil {
		return nil, err
	}
	if !s.Headroom.TakesExtras() {
		return nil, status.Error(codes.ResourceExhausted, "the store of the cluster's log is nearly full")
	}
	id := work.WorkerID{Attempt: codec.DecodeAttemptID(r.GetChunk().GetAttempt()), Rank: int(r.GetChunk().GetWorker())}
	if !s.View.WasOn(id, work.NodeName(r.GetNode())) { // the worker may be newer than this gateway's view
		if err := s.sync(ctx); err != nil {
			return nil, err
		}
		if !s.View.WasOn(id, work.NodeName(r.GetNode())) {
			return nil, status.Errorf(codes.NotFound, "node %.40q has had no worker %d of attempt %s lately", r.GetNode(), id.Rank, id.Attempt)
		}
	}
	return &ebbv1.SaveOutputResponse{}, unavailable(s.Output.Save(ctx, r.GetChunk()))
}
