// Package wire converts between the messages of the agent protocol and the plain values that the agent's core uses.
package wire

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Receive passes on the assignments of a stream, until the stream or the context ends.
func Receive(ctx context.Context, stream ebbv1.AgentService_AttendClient, to chan<- *ebbv1.Assignment) error {
	for {
		assignment, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case to <- assignment:
		case <-ctx.Done():
			return nil
		}
	}
}

// DecodeAssignment keeps the orders in their order.
func DecodeAssignment(a *ebbv1.Assignment) core.Assignment {
	decoded := core.Assignment{Position: a.GetPosition(), Orders: codec.Each(a.GetWorkers(), decodeOrder)}
	if lease := a.GetLease(); lease != nil {
		decoded.Grant = &core.Grant{
			ReportTime: lease.GetReportTime().AsTime(),
			Duration:   lease.GetDuration().AsDuration(),
			Serial:     lease.GetSerial(),
		}
	}
	return decoded
}

func decodeOrder(o *ebbv1.WorkerOrder) core.Order {
	order := core.Order{WorkerID: WorkerID(o), Started: o.GetStarted(), WarnAfter: o.GetWarnAfter().AsDuration()}
	if !o.GetStop() {
		return order
	}
	order.Stop = &core.StopOrder{
		Notice: o.GetNotice().AsDuration(), Outcome: work.Outcome(o.GetStopOutcome()), Reason: o.GetStopReason(),
	}
	if within := o.GetKillWithin(); within != nil {
		order.Stop.KillWithin = new(within.AsDuration())
	}
	return order
}

// WorkerID returns the worker that an order is for.
func WorkerID(o *ebbv1.WorkerOrder) work.WorkerID {
	return work.WorkerID{Attempt: codec.DecodeAttemptID(o.GetAttempt()), Rank: int(o.GetWorker())}
}

// EncodeReport keeps the workers in their order.
func EncodeReport(inventory work.Inventory, r core.Report) *ebbv1.NodeReport {
	return &ebbv1.NodeReport{
		Inventory: codec.EncodeInventory(inventory),
		SendTime:  timestamppb.New(r.SentAt),
		Workers:   codec.Each(r.Workers, codec.EncodeWorkerReport),
	}
}
