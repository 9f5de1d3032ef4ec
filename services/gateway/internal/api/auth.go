package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/event"
)

var errRevoked = status.Error(codes.Unauthenticated, "the token has been revoked")

type callerKey struct{}

// caller returns who was authenticated.
func caller(ctx context.Context) access.Caller {
	c, _ := ctx.Value(callerKey{}).(access.Caller)
	return c
}

func withCaller(ctx context.Context, grant access.Grant) context.Context {
	return context.WithValue(ctx, callerKey{}, access.Caller{Name: grant.Subject, Role: grant.Role})
}

// authorize returns the grant of a call's token, if the rules let its role make that call.
func (s *Server) authorize(ctx context.Context, method string) (access.Grant, error) {
	var scheme, token string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		scheme, token, _ = strings.Cut(headers[0], " ")
	}
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return access.Grant{}, status.Error(codes.Unauthenticated, `expected the header "Authorization: Bearer TOKEN"`)
	}
	grant, ok := s.View.Grant(access.Token(token))
	if !ok { // it may be newer than the view
		if err := s.sync(ctx); err != nil {
			return access.Grant{}, err
		}
		grant, ok = s.View.Grant(access.Token(token))
	}
	switch {
	case !ok:
		return access.Grant{}, status.Error(codes.Unauthenticated, "the token is not one of this cluster's")
	case grant.Revoked():
		return access.Grant{}, errRevoked
	case !slices.Contains(rules[method], grant.Role):
		return access.Grant{}, status.Errorf(codes.PermissionDenied,
			"%s's token has the role %s, but this needs the role %s", grant.Subject, roleNames(grant.Role), roleNames(rules[method]...))
	}
	return grant, nil
}

func roleNames(roles ...event.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = strings.ToLower(strings.TrimPrefix(ebbv1.Role(role).String(), "ROLE_"))
	}
	return strings.Join(names, " or ")
}

func speaksFor(ctx context.Context, node string) error {
	if c := caller(ctx); c.Role == event.RoleNode && c.Name != node {
		return status.Errorf(codes.PermissionDenied, "the token is for node %s, not %.40q", c.Name, node)
	}
	return nil
}

func (s *Server) guardUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	grant, err := s.authorize(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handle(withCaller(ctx, grant), request)
}

// guardStream also ends a stream when its token is revoked, since one may stay open for ever.
func (s *Server) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	grant, err := s.authorize(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(withCaller(stream.Context(), grant))
	defer cancel(nil)
	go func() {
		select {
		case <-s.View.Revocation(access.IDOf(grant.Hash)):
			cancel(errRevoked)
		case <-ctx.Done():
		}
	}()
	if err = handle(service, authorizedStream{stream, ctx}); errors.Is(context.Cause(ctx), errRevoked) {
		return errRevoked
	}
	return err
}

type authorizedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s authorizedStream) Context() context.Context { return s.ctx }
