package authn

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
)

type grantKey struct{}

// WithGrant returns the context of a call that has been authenticated.
func WithGrant(ctx context.Context, grant Grant) context.Context {
	return context.WithValue(ctx, grantKey{}, grant)
}

// GrantOf returns the grant that a call was authenticated with.
func GrantOf(ctx context.Context) Grant {
	grant, _ := ctx.Value(grantKey{}).(Grant)
	return grant
}

// Unary is the gRPC interceptor that authenticates single calls.
func (a *Authenticator) Unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (response any, err error) {
	grant, err := a.Authenticate(ctx)
	if err != nil {
		return nil, err
	}
	ctx = WithGrant(ctx, grant)
	if info.FullMethod != ebbv1.EbbService_WaitJob_FullMethodName {
		return handle(ctx, request)
	}
	err = a.whileInForce(ctx, grant, func(ctx context.Context) error {
		response, err = handle(ctx, request)
		return err
	})
	return response, err
}

// Stream is the gRPC interceptor that authenticates streams.
func (a *Authenticator) Stream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	grant, err := a.Authenticate(stream.Context())
	if err != nil {
		return err
	}
	return a.whileInForce(WithGrant(stream.Context(), grant), grant, func(ctx context.Context) error {
		return handle(service, authenticatedStream{stream, ctx})
	})
}

// whileInForce ends a call that may stay open for ever when its token expires or is revoked, or the
// gateway stops.
func (a *Authenticator) whileInForce(ctx context.Context, grant Grant, call func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var expiry <-chan time.Time
	if !grant.ExpiresAt.IsZero() {
		expiry = time.After(time.Until(grant.ExpiresAt))
	}
	go func() {
		select {
		case <-a.view.Revocation(IDOf(grant.Hash)):
			if a.view.Suspended(grant, time.Now()) {
				cancel(errSuspended)
			}
			cancel(errRevoked)
		case <-expiry:
			cancel(errExpired(grant))
		case <-a.stopping:
			cancel(apierror.ErrStopping)
		case <-ctx.Done():
		}
	}()
	err := call(ctx)
	cause := context.Cause(ctx)
	if status.Code(cause) == codes.Unauthenticated || errors.Is(cause, apierror.ErrStopping) {
		return cause
	}
	return err
}

// An authenticatedStream sends nothing once its token is no longer valid, even if its handler has yet to notice.
type authenticatedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s authenticatedStream) Context() context.Context { return s.ctx }

func (s authenticatedStream) SendMsg(message any) error {
	// A gateway that is stopping still has to give each node its maintenance lease.
	if err := s.ctx.Err(); err != nil && !errors.Is(context.Cause(s.ctx), apierror.ErrStopping) {
		return status.FromContextError(err).Err()
	}
	return s.ServerStream.SendMsg(message)
}
