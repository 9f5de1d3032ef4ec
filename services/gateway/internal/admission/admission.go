// Package admission keeps one user from overloading the gateway or the placement service at the expense of other users
// and the nodes. It limits the rate of a user's calls, the number of calls that are open at once, and the size of each
// field.
package admission

import (
	"context"
	"time"

	"google.golang.org/grpc"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// A callKind is a kind of call that is costly for as long as it lasts.
type callKind int

const (
	streams callKind = iota
	reports
)

var concurrencyLimits = [...]struct {
	name           string
	perUser, inAll int
}{
	streams: {"open streams and waits", 1024, 32768},
	reports: {"queries of the ledger under way", 8, 32},
}

var costlyCalls = map[string]callKind{
	ebbv1.EbbService_WaitJob_FullMethodName:       streams,
	ebbv1.EbbService_ListEvents_FullMethodName:    streams,
	ebbv1.EbbService_GetUsage_FullMethodName:      reports,
	ebbv1.EbbService_ListCharges_FullMethodName:   reports,
	ebbv1.EbbService_CompareLedger_FullMethodName: reports,
}

// Settings gives the config that is in force, and its revision.
type Settings interface {
	Config() (config.Config, uint64)
}

// A Limiter refuses the calls of a user who makes too many. It does not limit agents.
type Limiter struct {
	Settings Settings

	rates Rates
	held  [len(concurrencyLimits)]Counts
}

// Unary is the gRPC interceptor that applies the limits to single calls.
func (l *Limiter) Unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	if authz.IsAgentMethod(info.FullMethod) {
		return handle(ctx, request)
	}
	if err := l.checkRate(ctx); err != nil {
		return nil, err
	}
	if err := checkBounds(request); err != nil {
		return nil, err
	}
	if kind, costly := costlyCalls[info.FullMethod]; costly {
		defer l.held[kind].Release(authz.CallerOf(ctx).Name)
		if err := l.hold(ctx, kind); err != nil {
			return nil, err
		}
	}
	return handle(ctx, request)
}

// Stream is the gRPC interceptor that applies the limits to streams.
func (l *Limiter) Stream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	if authz.IsAgentMethod(info.FullMethod) {
		return handle(service, stream)
	}
	ctx := stream.Context()
	if err := l.checkRate(ctx); err != nil {
		return err
	}
	defer l.held[streams].Release(authz.CallerOf(ctx).Name)
	if err := l.hold(ctx, streams); err != nil {
		return err
	}
	return handle(service, boundedStream{stream})
}

// checkRate holds the caller, with all their tokens, to the rate in force.
func (l *Limiter) checkRate(ctx context.Context) error {
	who := authz.CallerOf(ctx)
	inForce, _ := l.Settings.Config()
	perSecond, setting := inForce.API.RequestsPerSecond, "api.requests_per_second"
	if who.Role == event.RoleAdmin {
		perSecond, setting = inForce.API.AdminRequestsPerSecond, "api.admin_requests_per_second"
	}
	if perSecond == config.AnyRate {
		return nil
	}
	if wait := l.rates.Take(who.Name, int(perSecond), inForce.API.Burst, time.Now()); wait > 0 {
		return apierror.RetryLater(ctx, wait,
			"%s has made more than %d requests a second; slow down, or have an admin raise %s", who.Name, perSecond,
			setting)
	}
	return nil
}

// hold counts a call whether or not it refuses it.
func (l *Limiter) hold(ctx context.Context, kind callKind) error {
	user, most := authz.CallerOf(ctx).Name, concurrencyLimits[kind]
	switch own, total := l.held[kind].Add(user); {
	case own > most.perUser:
		return apierror.RetryLater(ctx, time.Second,
			"%s has %d %s, the most for one user; try again when one has ended", user, most.perUser, most.name)
	case total > most.inAll:
		return apierror.RetryLater(ctx, time.Second,
			"the gateway has %d %s, the most that it takes; try again when one has ended", most.inAll, most.name)
	}
	return nil
}
