package rpc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

var (
	errRevoked  = status.Error(codes.Unauthenticated, "the token has been revoked")
	errStopping = status.Error(codes.Unavailable, "the gateway is stopping")
)

func errExpired(grant authn.Grant) error {
	return status.Errorf(codes.Unauthenticated, "the token expired at %s; an admin can create another", grant.ExpiresAt.UTC().Format(time.RFC3339))
}

type grantKey struct{}

// grantOf returns that of the token that was authenticated.
func grantOf(ctx context.Context) authn.Grant {
	grant, _ := ctx.Value(grantKey{}).(authn.Grant)
	return grant
}

func caller(ctx context.Context) authz.Caller { return authz.HolderOf(grantOf(ctx)) }

// bearer returns the token that a call shows, if it shows one.
func bearer(ctx context.Context) authn.Token {
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		if scheme, token, _ := strings.Cut(headers[0], " "); strings.EqualFold(scheme, "Bearer") {
			return authn.Token(token)
		}
	}
	return ""
}

// authorize returns the grant of a call's token, if the rules let its role make that call.
func (s *Server) authorize(ctx context.Context, method string) (authn.Grant, error) {
	token := bearer(ctx)
	if token == "" {
		return authn.Grant{}, status.Error(codes.Unauthenticated, `expected the header "Authorization: Bearer TOKEN"`)
	}
	grant, ok := s.View.Grant(token)
	if !ok { // it may be newer than the view
		if err := s.syncTokens(ctx); err != nil {
			return authn.Grant{}, err
		}
		grant, ok = s.View.Grant(token)
	}
	switch {
	case !ok:
		return authn.Grant{}, status.Error(codes.Unauthenticated, "the token is not one of this cluster's")
	case grant.Revoked():
		return authn.Grant{}, errRevoked
	case !grant.InForce(time.Now()):
		return authn.Grant{}, errExpired(grant)
	case !slices.Contains(rules[method], grant.Role):
		return authn.Grant{}, s.wrongRole(authz.HolderOf(grant), rules[method])
	}
	return grant, nil
}

func (s *Server) wrongRole(c authz.Caller, needed []event.Role) error {
	var more string
	switch {
	case slices.Equal(needed, nodes):
		more = "; ebb token create --node NAME makes a node's"
	case c.Role == event.RoleMember && slices.Contains(needed, event.RoleManager) && !s.View.ListedAsAnyManager(c.Name):
		more = "; nor does any budget list them among its managers"
	}
	return status.Errorf(codes.PermissionDenied, "%s's token has the role %s, but this needs the role %s%s", c.Name, roleNames(c.Role), roleNames(needed...), more)
}

// whyNotManager says which of the two things that managing a budget needs a caller lacks.
func (s *Server) whyNotManager(c authz.Caller, budget work.BudgetID) string {
	switch {
	case c.Role == event.RoleManager:
		return "the config does not list " + c.Name + " as one"
	case s.View.ListedAsManager(c.Name, budget):
		return "the config lists " + c.Name + " as one, but this token has the role " + roleNames(c.Role) + ", not manager"
	}
	return "the config does not list " + c.Name + " as one, and this token has the role " + roleNames(c.Role)
}

func roleNames(roles ...event.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = strings.ToLower(strings.TrimPrefix(ebbv1.Role(role).String(), "ROLE_"))
	}
	return strings.Join(names, " or ")
}

func speaksFor(ctx context.Context, node string) error {
	if c := caller(ctx); c.Name != node {
		return status.Errorf(codes.PermissionDenied, "the token is for node %s, not %.70q; ebb agent takes its name from --name", c.Name, node)
	}
	return nil
}

func (s *Server) guardUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	grant, err := s.authorize(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, grantKey{}, grant)
	if info.FullMethod != ebbv1.EbbService_WaitJob_FullMethodName {
		return handle(ctx, request)
	}
	err = s.whileInForce(ctx, grant, func(ctx context.Context) error {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

func (s *Server) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	grant, err := s.authorize(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	return s.whileInForce(context.WithValue(stream.Context(), grantKey{}, grant), grant, func(ctx context.Context) error {
		return handle(service, authorizedStream{stream, ctx})
	})
}

// whileInForce ends a call that may stay open for ever when its token expires or is revoked, or the
// gateway stops.
func (s *Server) whileInForce(ctx context.Context, grant authn.Grant, call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var expiry <-chan time.Time
	if !grant.ExpiresAt.IsZero() {
		expiry = time.After(time.Until(grant.ExpiresAt))
	}
	go func() {
		select {
		case <-s.View.Revocation(authn.IDOf(grant.Hash)):
			cancel(errRevoked)
		case <-expiry:
			cancel(errExpired(grant))
		case <-s.Stopping:
			cancel(errStopping)
		case <-ctx.Done():
		}
	}()
	err := call(ctx)
	if cause := context.Cause(ctx); status.Code(cause) == codes.Unauthenticated || errors.Is(cause, errStopping) {
		return cause
	}
	return err
}

// An authorizedStream sends nothing once its token is spent, even if its handler has yet to notice.
type authorizedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s authorizedStream) Context() context.Context { return s.ctx }

func (s authorizedStream) SendMsg(message any) error {
	if err := s.ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	return s.ServerStream.SendMsg(message)
}
