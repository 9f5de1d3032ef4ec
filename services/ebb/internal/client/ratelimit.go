package client

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// RateLimitRetry repeats the calls that the gateway has refused for now, and so has not carried out. It is called
// with the reason before each wait.
type RateLimitRetry func(reason string)

// Options make a connection retry in this way.
func (p RateLimitRetry) Options() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(p.call), grpc.WithChainStreamInterceptor(p.stream)}
}

// waited reports whether an error asked for a wait, which is now over.
func (p RateLimitRetry) waited(ctx context.Context, err error) bool {
	if status.Code(err) != codes.ResourceExhausted {
		return false
	}
	refusal := status.Convert(err)
	for _, detail := range refusal.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			p(refusal.Message())
			delay := max(info.GetRetryDelay().AsDuration(), 20*time.Millisecond)
			select {
			case <-time.After(delay + rand.N(delay/2)): //nolint:gosec // only so that callers do not return together
			case <-ctx.Done():
			}
			return ctx.Err() == nil
		}
	}
	return false
}

func (p RateLimitRetry) call(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	for {
		if err := call(ctx, method, request, reply, conn, options...); !p.waited(ctx, err) {
			return err
		}
	}
}

func (p RateLimitRetry) stream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	reopen := func() (grpc.ClientStream, error) { return open(ctx, desc, conn, method, options...) }
	stream, err := reopen()
	if err != nil || desc.ClientStreams {
		return stream, err
	}
	return &retryingStream{
		ClientStream: stream, reopen: reopen, waited: func(err error) bool { return p.waited(ctx, err) },
	}, nil
}

// A retryingStream has one request. If it is put off, that is before its first message.
type retryingStream struct {
	grpc.ClientStream
	request any
	reopen  func() (grpc.ClientStream, error)
	waited  func(error) bool
}

func (s *retryingStream) SendMsg(request any) error {
	s.request = request
	return s.ClientStream.SendMsg(request)
}

func (s *retryingStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	for ; s.waited(err); err = s.ClientStream.RecvMsg(message) {
		stream, err := s.reopen()
		if err != nil {
			return err
		}
		s.ClientStream = stream
		_, _ = stream.SendMsg(s.request), stream.CloseSend() // RecvMsg reports their failures
	}
	// A pager that is left open stops the reading. Unavailable has the command pick up where it was.
	if status.Code(err) == codes.Internal && strings.Contains(err.Error(), "RST_STREAM") {
		return status.Error(codes.Unavailable, "the gateway ended the stream, as it does one that is left unread")
	}
	return err
}
