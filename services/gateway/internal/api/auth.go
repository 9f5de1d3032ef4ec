package api

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/event"
)

type callerKey struct{}

// caller returns who was authenticated.
func caller(ctx context.Context) event.TokenGranted {
	granted, _ := ctx.Value(callerKey{}).(event.TokenGranted)
	return granted
}

// authorize lets an admin call anything, and a node the agents' service alone.
func (s *Server) authorize(ctx context.Context, method string) (context.Context, error) {
	var scheme, token string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		scheme, token, _ = strings.Cut(headers[0], " ")
	}
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, status.Error(codes.Unauthenticated, `expected the header "Authorization: Bearer TOKEN"`)
	}
	granted, ok := s.View.Grant(access.Token(token))
	if !ok { // it may be newer than the view
		if err := s.sync(ctx); err != nil {
			return nil, err
		}
		granted, ok = s.View.Grant(access.Token(token))
	}
	forAgents := strings.HasPrefix(method, "/"+ebbv1.AgentService_ServiceDesc.ServiceName+"/")
	switch {
	case !ok:
		return nil, status.Error(codes.Unauthenticated, "the token is not one of this cluster's")
	case granted.Role == event.RoleAdmin, granted.Role == event.RoleNode && forAgents:
		return context.WithValue(ctx, callerKey{}, granted), nil
	}
	return nil, status.Error(codes.PermissionDenied, "the token's role may not do this")
}

func speaksFor(ctx context.Context, node string) error {
	if granted := caller(ctx); granted.Role == event.RoleNode && granted.Subject != node {
		return status.Errorf(codes.PermissionDenied, "the token is for node %s, not %.40q", granted.Subject, node)
	}
	return nil
}

func (s *Server) guardUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, err := s.authorize(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (s *Server) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx, err := s.authorize(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	return handle(service, authorizedStream{stream, ctx})
}

type authorizedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s authorizedStream) Context() context.Context { return s.ctx }
