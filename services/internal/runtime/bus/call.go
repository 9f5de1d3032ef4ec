package bus

import (
	"context"
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

const (
	callTimeout   = 15 * time.Second
	leaderlessGap = 50 * time.Millisecond
	// A command that can be repeated is sent again after this long, in case it went to a leader,
	// or through a server, that has since died.
	resendAfter = time.Second
)

// A Caller is what a process needs in order to send commands.
type Caller struct {
	Bus   port.Bus
	Clock port.Clock
}

// Call sends a command and returns its reply, waiting a while if the service has no leader.
// Its error is a gRPC status. After Unavailable the command may or may not have been carried out.
func (s Service) Call(ctx context.Context, from Caller, command *busv1.Command) (*busv1.Reply, error) {
	data, err := proto.Marshal(command)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "encode the command: %v", err)
	}
	ctx, cancel := from.Clock.WithTimeout(ctx, callTimeout)
	defer cancel()
	send := from.sendOnce
	if Repeatable(command) {
		send = from.sendUntilAnswered
	}
	answer, err := send(ctx, s.Subject(), data)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "%s does not answer: %v", s, err)
	}
	reply := &busv1.Reply{}
	if err := proto.Unmarshal(answer, reply); err != nil {
		return nil, status.Errorf(codes.Internal, "decode the reply of %s: %v", s, err)
	}
	switch refused := reply.GetRefusal(); {
	case refused.GetBusy():
		return nil, PutOff(time.Second, refused.GetMessage())
	case refused != nil:
		return nil, status.Error(codes.Code(refused.GetCode()), refused.GetMessage())
	}
	return reply, nil
}

// PutOff returns the status of a call that is worth repeating after a wait.
func PutOff(wait time.Duration, reason string) error {
	refusal, err := status.New(codes.ResourceExhausted, reason).WithDetails(&errdetails.RetryInfo{
		RetryDelay: durationpb.New(wait),
	})
	if err != nil {
		return err
	}
	return refusal.Err()
}

// Repeatable reports whether a command acts once however often it is handled.
func Repeatable(command *busv1.Command) bool {
	switch kind := command.GetKind().(type) {
	case *busv1.Command_Submit:
		return kind.Submit.GetRequestId() != "" || kind.Submit.GetDryRun()
	case *busv1.Command_Report, *busv1.Command_Cancel, *busv1.Command_Grant, *busv1.Command_ExtendLeases,
		*busv1.Command_Reasons, *busv1.Command_Explain, *busv1.Command_GetQuota:
		return true
	}
	return false
}

// sendOnce delivers a command at most once.
func (c Caller) sendOnce(ctx context.Context, to port.Subject, command []byte) ([]byte, error) {
	for {
		answer, err := c.Bus.Request(ctx, to, command, tracecontext.Traceparent(ctx))
		if !errors.Is(err, port.ErrNoSubscribers) {
			return answer, err
		}
		clock.Sleep(ctx, c.Clock, leaderlessGap)
	}
}

// sendUntilAnswered returns the first answer to any copy of a command, so that a slow leader is still heard.
// The context must end when it returns.
func (c Caller) sendUntilAnswered(ctx context.Context, to port.Subject, command []byte) ([]byte, error) {
	type result struct {
		answer []byte
		err    error
	}
	results := make(chan result, 1)
	send := func() <-chan time.Time {
		go func() {
			answer, err := c.Bus.Request(ctx, to, command, tracecontext.Traceparent(ctx))
			select {
			case results <- result{answer, err}:
			case <-ctx.Done():
			}
		}()
		return c.Clock.After(resendAfter)
	}
	for again := send(); ; {
		select {
		case r := <-results:
			if !errors.Is(r.err, port.ErrNoSubscribers) {
				return r.answer, r.err
			}
			again = c.Clock.After(leaderlessGap)
		case <-again:
			again = send()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
