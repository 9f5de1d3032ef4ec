package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// reconnectWithin bounds the random pause between one connection and the next.
	reconnectWithin = 500 * time.Millisecond
	// buffer is far below gRPC's default, of which thousands of connections would hold a gigabyte.
	buffer = 4 << 10
)

// An agent speaks for one node, with that node's token and a connection of its own.
type agent struct {
	*node
	target client.Target
	// heard is called whenever placement has answered a report.
	heard func()
}

// run attends one gateway after another, until the context ends or the node is refused for good.
func (a *agent) run(ctx context.Context, turn int) error {
	for ; ; turn++ {
		err := a.attend(ctx, a.target.Servers[turn%len(a.target.Servers)])
		a.stopWaiting(time.Now())
		if code := status.Code(err); code == codes.Unauthenticated || code == codes.PermissionDenied ||
			code == codes.InvalidArgument {
			return fmt.Errorf("node %s was refused: %w", a.inventory.GetNode(), err)
		}
		select {
		case <-time.After(rand.N(reconnectWithin)):
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *agent) attend(ctx context.Context, server string) error {
	conn, err := a.target.Dial(server, grpc.WithReadBufferSize(buffer), grpc.WithWriteBufferSize(buffer))
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream, err := ebbv1.NewAgentServiceClient(conn).Attend(ctx)
	if err != nil {
		return err
	}
	assignments := make(chan *ebbv1.Assignment)
	go func() { cancel(receive(ctx, stream, assignments)) }()
	return a.converse(ctx, stream, assignments)
}

// converse keeps the real agent's manners: it reports news and heartbeats, one report at a time.
func (a *agent) converse(
	ctx context.Context, stream ebbv1.AgentService_AttendClient, assignments <-chan *ebbv1.Assignment,
) error {
	var (
		position        uint64
		nextBeat        time.Time
		due, unanswered bool
	)
	for alarm := time.NewTimer(0); ; {
		var assignment *ebbv1.Assignment
		select {
		case assignment = <-assignments:
		case <-alarm.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		now := time.Now()
		due = a.advance(now) || due
		if assignment != nil && assignment.GetPosition() >= position {
			position, due = assignment.GetPosition(), a.obey(now, assignment) || due
		}
		if assignment.GetLease() != nil {
			unanswered, nextBeat = false, now.Add(a.heartbeat)
			a.heard()
		}
		if !unanswered && (due || !now.Before(nextBeat)) {
			due, unanswered = false, true
			if err := stream.Send(a.report(now)); err != nil && !errors.Is(err, io.EOF) { // after EOF, Recv says why
				return err
			}
		}
		if !unanswered { // or else the answer wakes it
			alarm.Reset(a.nextEnd(nextBeat).Sub(now))
		}
	}
}

func receive(ctx context.Context, stream ebbv1.AgentService_AttendClient, assignments chan<- *ebbv1.Assignment) error {
	for {
		assignment, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case assignments <- assignment:
		case <-ctx.Done():
			return nil
		}
	}
}
