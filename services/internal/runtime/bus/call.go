package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	callTimeout   = 15 * time.Second
	leaderlessGap = 50 * time.Millisecond
	// A command that can be repeated is sent again after this long, in case it went to a leader,
	// or through a server, that has since died.
	resendAfter = time.Second
)

// Call sends a command and returns its reply, waiting a while if the service has no leader.
// Its error is a gRPC status. After Unavailable the command may or may not have been carried out.
func (s Service) Call(ctx context.Context, conn *nats.Conn, command *busv1.Command) (*busv1.Reply, error) {
	data, err := proto.Marshal(command)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "encode the command: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	send := s.send
	if repeatable(command) {
		send = s.insist
	}
	msg, err := send(ctx, conn, data)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "%s does not answer: %v", s, err)
	}
	reply := &busv1.Reply{}
	if err := proto.Unmarshal(msg.Data, reply); err != nil {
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
	refusal, err := status.New(codes.ResourceExhausted, reason).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	if err != nil {
		return err
	}
	return refusal.Err()
}

// repeatable reports whether a command acts once however often it is handled.
func repeatable(command *busv1.Command) bool {
	switch kind := command.GetKind().(type) {
	case *busv1.Command_Submit:
		return kind.Submit.GetRequestId() != "" || kind.Submit.GetDryRun()
	case *busv1.Command_Report, *busv1.Command_Cancel, *busv1.Command_Grant, *busv1.Command_ExtendLeases,
		*busv1.Command_Reasons, *busv1.Command_Explain, *busv1.Command_GetQuota:
		return true
	}
	return false
}

// request names the context's span in a header, if it is sampled.
func (s Service) request(ctx context.Context, conn *nats.Conn, data []byte) (*nats.Msg, error) {
	if span := observe.Traceparent(ctx); span != "" {
		return conn.RequestMsgWithContext(ctx, &nats.Msg{Subject: s.Subject(), Header: nats.Header{observe.ParentHeader: {span}}, Data: data})
	}
	return conn.RequestWithContext(ctx, s.Subject(), data)
}

// send delivers a command at most once.
func (s Service) send(ctx context.Context, conn *nats.Conn, data []byte) (*nats.Msg, error) {
	for {
		msg, err := s.request(ctx, conn, data)
		if !errors.Is(err, nats.ErrNoResponders) {
			return msg, err
		}
		retry.Sleep(ctx, leaderlessGap)
	}
}

// insist returns the first answer to any copy of a command, so that a slow leader is still heard.
// The context must end when it returns.
func (s Service) insist(ctx context.Context, conn *nats.Conn, data []byte) (*nats.Msg, error) {
	type answer struct {
		msg *nats.Msg
		err error
	}
	answers := make(chan answer, 1)
	resend := time.NewTicker(resendAfter)
	defer resend.Stop()
	for {
		go func() {
			msg, err := s.request(ctx, conn, data)
			select {
			case answers <- answer{msg, err}:
			case <-ctx.Done():
			}
		}()
		select {
		case a := <-answers:
			if !errors.Is(a.err, nats.ErrNoResponders) {
				return a.msg, a.err
			}
			retry.Sleep(ctx, leaderlessGap)
		case <-resend.C:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
