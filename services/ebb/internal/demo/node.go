package demo

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	heartbeatEvery = 5 * time.Second
	progressEvery  = 20 * time.Second
	// A worker takes this long to save its state and leave.
	leaveTime = 3 * time.Second
)

// A node runs nothing. Its workers end when their commands would have.
type node struct {
	work.Inventory
	admin ebbv1.EbbServiceClient
	heard func()

	agent   ebbv1.AgentServiceClient
	workers map[work.WorkerID]*worker
}

type worker struct {
	start, end time.Time
	exitCode   work.ExitCode
	printedAt  time.Time
	printed    int64 // bytes
}

func (n *node) run(ctx context.Context, d Demo) error {
	conn, err := d.Dial(ctx, string(n.Node), event.RoleNode)
	if err != nil {
		return err
	}
	defer conn.Close()
	n.agent, n.workers = ebbv1.NewAgentServiceClient(conn), map[work.WorkerID]*worker{}
	for backoff := new(retry.Backoff); ctx.Err() == nil; backoff.Wait(ctx) {
		d.Logger.Debug("a pretend node is out of touch", "node", n.Node, "error", bus.Message(n.attend(ctx)))
	}
	return nil
}

func (n *node) attend(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := n.agent.Attend(ctx)
	if err != nil {
		return err
	}
	assignments := make(chan *ebbv1.Assignment)
	go func() { cancel(receive(stream, assignments)) }()

	var position uint64
	for alarm := time.NewTimer(0); ; {
		select {
		case assignment := <-assignments:
			if assignment.GetLease() != nil {
				n.heard()
			}
			if assignment.GetPosition() < position {
				continue
			}
			position = assignment.GetPosition()
			if news, err := n.obey(ctx, assignment); err != nil {
				return err
			} else if news {
				alarm.Reset(0)
			}
		case <-alarm.C:
			now := time.Now()
			n.print(ctx, now)
			_ = stream.Send(n.report(now)) // Recv says why it failed
			alarm.Reset(n.nextNews(now).Sub(now))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func receive(stream ebbv1.AgentService_AttendClient, assignments chan<- *ebbv1.Assignment) error {
	for {
		assignment, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case assignments <- assignment:
		case <-stream.Context().Done():
		}
	}
}

// obey makes the node's workers those of an assignment.
func (n *node) obey(ctx context.Context, assignment *ebbv1.Assignment) (news bool, err error) {
	now, ordered := time.Now(), map[work.WorkerID]*worker{}
	for _, order := range assignment.GetWorkers() {
		id := work.WorkerID{Attempt: codec.DecodeAttemptID(order.GetAttempt()), Rank: int(order.GetWorker())}
		w := n.workers[id]
		if w == nil {
			if w, err = n.launch(ctx, order); err != nil {
				return false, err
			}
			news = true
		}
		if gone := now.Add(leaveTime); order.GetStop() && gone.Before(w.end) {
			w.end, w.exitCode, news = gone, 143, true
		}
		ordered[id] = w
	}
	n.workers = ordered
	return news, nil
}

func (n *node) launch(ctx context.Context, order *ebbv1.WorkerOrder) (*worker, error) {
	start, command := time.Now(), order.GetCommand()
	if order.GetStarted() { // in the made-up past
		job, err := n.admin.GetJob(ctx, &ebbv1.GetJobRequest{Id: strconv.FormatUint(order.GetAttempt().GetJob(), 10)})
		if err != nil {
			return nil, err
		}
		start, command = job.GetAttempts()[len(job.GetAttempts())-1].GetStartTime().AsTime(), job.GetCommand()
	}
	return &worker{start: start, end: start.Add(runTimeOf(command))}, nil
}

func (n *node) nextNews(now time.Time) time.Time {
	next := now.Add(heartbeatEvery)
	for _, w := range n.workers {
		if w.end.After(now) {
			next = unit.Earlier(next, w.end)
		}
	}
	return next
}

func (n *node) report(now time.Time) *ebbv1.NodeReport {
	report := &ebbv1.NodeReport{Inventory: codec.EncodeInventory(n.Inventory), SendTime: timestamppb.New(now)}
	for id, w := range n.workers {
		r := work.WorkerReport{WorkerID: id, StartedAt: w.start}
		if !w.end.After(now) {
			r.Exit, r.ExitedAt, r.ExitCode = work.Exited, w.end, w.exitCode
		}
		report.Workers = append(report.Workers, codec.EncodeWorkerReport(r))
	}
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
	for id, w := range n.workers {
		if id.Rank > 0 || now.Sub(w.printedAt) < progressEvery || !w.end.After(now) {
			continue
		}
		line := fmt.Sprintf("%s  running for %s\n", now.UTC().Format(time.TimeOnly), unit.FormatDuration(now.Sub(w.start).Round(time.Second)))
		if w.printed == 0 {
			line = "This is a demo: its nodes run no command, and only let the time pass.\n" + line
		}
		chunk := &ebbv1.OutputChunk{Attempt: codec.EncodeAttemptID(id.Attempt), Offset: w.printed, Data: []byte(line)}
		if _, err := n.agent.SaveOutput(ctx, &ebbv1.SaveOutputRequest{Node: string(n.Node), Chunk: chunk}); err == nil {
			w.printedAt, w.printed = now, w.printed+int64(len(line))
		}
	}
}
