package transport

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const (
	// callWindow is what a client may send of a call before the gateway asks for its message.
	callWindow       = 64 << 10
	connectionWindow = 1 << 20
	connectionBuffer = 8 << 10
)

// grpc returns a server for gRPC's own transport, within the limits that guard sets for net/http's.
func (l *Limits) grpc(a *API, more ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(slices.Concat([]grpc.ServerOption{
		grpc.MaxHeaderListSize(maxHeaders), grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.ConnectionTimeout(l.Handshake),
		grpc.StaticStreamWindowSize(callWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(connectionBuffer),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			Time: pingAfter, Timeout: l.Stall, MaxConnectionIdle: idleTime,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.ChainStreamInterceptor(l.timeStream),
	}, a.grpcOptions(), more)...)
	for service, implementation := range a.services {
		service.Methods = slices.Clone(service.Methods)
		for i, method := range service.Methods {
			service.Methods[i].Handler = l.timeCall(a, method.Handler)
		}
		server.RegisterService(&service, implementation)
	}
	reflection.Register(server)
	return server
}

// timeCall goes around a handler, since that reads the request before any interceptor is run.
func (l *Limits) timeCall(a *API, handle grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, read func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		if err := a.checkTokenEarly(ctx); err != nil {
			calls.Add(outcome{unrouted, status.Code(err)}, 1)
			return nil, err
		}
		return handle(service, ctx, func(request any) error { return l.await(read, request) }, intercept)
	}
}

func (l *Limits) await(read func(any) error, request any) error {
	inTime, err := within(l.Arrival, read, request)
	if !inTime {
		return status.Errorf(codes.Unavailable, "the request did not arrive within %s", unit.FormatDuration(l.Arrival))
	}
	return err
}

// within leaves a transfer that is late to fail when its call ends.
func within(limit time.Duration, transfer func(any) error, message any) (inTime bool, _ error) {
	done, late := make(chan error, 1), time.NewTimer(limit)
	defer late.Stop()
	go func() { done <- transfer(message) }()
	select {
	case err := <-done:
		return true, err
	case <-late.C:
		return false, nil
	}
}

func (l *Limits) timeStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	return handle(service, &timedStream{ServerStream: stream, limits: l, endless: endlessBodies[info.FullMethod]})
}

type timedStream struct {
	grpc.ServerStream
	limits  *Limits
	endless bool
	stalled atomic.Bool
}

func (s *timedStream) RecvMsg(message any) error {
	if s.endless {
		return s.ServerStream.RecvMsg(message)
	}
	return s.limits.await(s.ServerStream.RecvMsg, message)
}

func (s *timedStream) SendMsg(message any) error {
	if !s.stalled.Load() {
		if inTime, err := within(s.limits.Stall, s.ServerStream.SendMsg, message); inTime {
			return err
		}
		s.stalled.Store(true)
	}
	return status.Errorf(codes.Unavailable, "the stream was left unread for %s", unit.FormatDuration(s.limits.Stall))
}
