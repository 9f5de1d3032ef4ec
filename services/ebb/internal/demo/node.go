package demo

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/pretend"
	"github.com/ebb-scheduler/ebb/services/agent/wire"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	reconnectAfter = 500 * time.Millisecond
	progressEvery  = 20 * time.Second
	// A worker takes this long to save its state and leave.
	leaveTime = 3 * time.Second
)

// A node connects a pretend node to the gateway. It runs nothing: its workers end when their commands would have.
type node struct {
	work.Inventory
	admin ebbv1.EbbServiceClient
	heard func()

	agent   ebbv1.AgentServiceClient
	pretend *pretend.Node
	orders  map[work.WorkerID]*ebbv1.WorkerOrder // of the last assignment
	printed map[work.WorkerID]output
}

// output is how much a worker has printed.
type output struct {
	lastAt time.Time
	bytes  int64
}

func (n *node) run(ctx context.Context, d Demo) error {
	conn, err := d.Dial(ctx, string(n.Node), event.RoleNode)
	if err != nil {
		return err
	}
	defer conn.Close()
	n.agent, n.printed = ebbv1.NewAgentServiceClient(conn), map[work.WorkerID]output{}
	n.pretend = pretend.NewNode(time.Now(), func(id work.WorkerID) pretend.Program {
		return programOf(n.orders[id].GetCommand())
	})
	// Only the end of the context ends the retries.
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		err := n.attend(ctx)
		d.Logger.Debug("a pretend node is out of touch", "node", n.Node, "error", codec.ErrorText(err))
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(reconnectAfter)), backoff.WithMaxElapsedTime(0))
	return nil
}

func programOf(command []string) pretend.Program {
	return pretend.Program{RunTime: runTimeOf(command), LeaveTime: leaveTime, StoppedExitCode: 143}
}

// attend makes one connection, and returns why it ended.
func (n *node) attend(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := n.agent.Attend(ctx)
	if err != nil {
		return err
	}
	n.pretend.Reconnect(time.Now())
	assignments := make(chan *ebbv1.Assignment)
	go func() { cancel(wire.Receive(ctx, stream, assignments)) }()

	for beat := time.NewTimer(0); ; {
		var workerDue <-chan time.Time
		if due := n.pretend.Due(); !due.IsZero() {
			workerDue = time.After(time.Until(due))
		}
		select {
		case assignment := <-assignments:
			if err := n.takeOrders(ctx, assignment); err != nil {
				return err
			}
			plan := n.pretend.Assign(time.Now(), wire.DecodeAssignment(assignment))
			for _, id := range plan.Forget {
				delete(n.printed, id)
			}
			if plan.Answered {
				beat.Reset(plan.Heartbeat)
				n.heard()
			}
		case <-beat.C:
			n.pretend.WantReport()
		case <-workerDue:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		n.pretend.Advance(time.Now(), nil)
		if n.pretend.ReportDue() {
			n.print(ctx, time.Now())
			_ = stream.Send(n.report()) // Recv says why it failed
		}
	}
}

// takeOrders notes what the workers run, and adopts those that were started in the made-up past.
func (n *node) takeOrders(ctx context.Context, assignment *ebbv1.Assignment) error {
	n.orders = map[work.WorkerID]*ebbv1.WorkerOrder{}
	for _, order := range assignment.GetWorkers() {
		id := wire.WorkerID(order)
		n.orders[id] = order
		if !order.GetStarted() || n.pretend.Has(id) {
			continue
		}
		job, err := n.admin.GetJob(ctx, &ebbv1.GetJobRequest{Id: strconv.FormatUint(order.GetAttempt().GetJob(), 10)})
		if err != nil {
			return err
		}
		last := job.GetAttempts()[len(job.GetAttempts())-1]
		n.pretend.Adopt(id, programOf(job.GetCommand()), last.GetStartTime().AsTime())
	}
	return nil
}

func (n *node) report() *ebbv1.NodeReport {
	report := wire.EncodeReport(n.Inventory, n.pretend.Report(time.Now()))
	report.LeaseSerial = n.pretend.LeaseSerial()
	if n.Node == faultyNode {
		for range nodeGPUs - 1 {
			report.Gpus = append(report.Gpus, &ebbv1.GpuReport{})
		}
		report.Gpus = append(report.Gpus, &ebbv1.GpuReport{Fault: "Xid 79: it has fallen off the bus"})
	}
	return report
}

// print gives each job's first worker some output.
func (n *node) print(ctx context.Context, now time.Time) {
	for id, status := range n.pretend.Running() {
		printed := n.printed[id]
		if id.Rank > 0 || now.Sub(printed.lastAt) < progressEvery {
			continue
		}
		ran := unit.FormatDuration(now.Sub(status.StartedAt).Round(time.Second))
		line := fmt.Sprintf("%s  running for %s\n", now.UTC().Format(time.TimeOnly), ran)
		if printed.bytes == 0 {
			line = "This is a demo: its nodes run no command, and only let the time pass.\n" + line
		}
		chunk := &ebbv1.OutputChunk{
			Attempt: codec.EncodeAttemptID(id.Attempt), Offset: printed.bytes, Data: []byte(line),
		}
		if _, err := n.agent.SaveOutput(ctx, &ebbv1.SaveOutputRequest{Node: string(n.Node), Chunk: chunk}); err == nil {
			n.printed[id] = output{lastAt: now, bytes: printed.bytes + int64(len(line))}
		}
	}
}
