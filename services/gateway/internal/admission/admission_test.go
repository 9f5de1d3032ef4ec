package admission

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

type unlimitedRate struct{}

func (unlimitedRate) Config() (c config.Config, revision uint64) {
	c.API.RequestsPerSecond = config.AnyRate
	return c, 1
}

type idleStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s idleStream) Context() context.Context { return s.ctx }

// call returns the limiter's answer to a call whose handler does nothing.
func call(t *testing.T, l *Limiter, user, method string) error {
	grant := authn.Grant{TokenGranted: event.TokenGranted{Subject: user, Role: event.RoleMember}}
	ctx := authn.WithGrant(t.Context(), grant)
	if method == ebbv1.EbbService_ReadEvents_FullMethodName {
		info := &grpc.StreamServerInfo{FullMethod: method}
		return l.Stream(nil, idleStream{ctx: ctx}, info, func(any, grpc.ServerStream) error { return nil })
	}
	info := &grpc.UnaryServerInfo{FullMethod: method}
	_, err := l.Unary(ctx, nil, info, func(_ context.Context, request any) (any, error) { return request, nil })
	return err
}

func TestCostlyCallsAreCappedForEachUserAndInAll(t *testing.T) {
	expectRefusal := func(err error, want string) {
		t.Helper()
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for kind, methods := range map[callKind][]string{
		streams: {ebbv1.EbbService_ReadEvents_FullMethodName, ebbv1.EbbService_WaitJob_FullMethodName},
		reports: {ebbv1.EbbService_GetUsage_FullMethodName, ebbv1.EbbService_ListCharges_FullMethodName},
	} {
		l, most := &Limiter{Settings: unlimitedRate{}}, concurrencyLimits[kind]
		for range most.perUser {
			l.held[kind].Add("mia")
		}
		for _, method := range methods {
			expectRefusal(call(t, l, "mia", method), fmt.Sprintf("mia has %d %s", most.perUser, most.name))
		}
		for range most.inAll - most.perUser {
			l.held[kind].Add("others")
		}
		expectRefusal(call(t, l, "sam", methods[0]), fmt.Sprintf("the gateway has %d %s", most.inAll, most.name))
		if err := call(t, l, "mia", ebbv1.EbbService_ListNodes_FullMethodName); err != nil {
			t.Errorf("a cheap call was refused: %v", err)
		}
		if _, total := l.held[kind].Add("probe"); total != most.inAll+1 {
			t.Errorf("after the refusals, %d %s are counted, want %d", total-1, most.name, most.inAll)
		}
	}
}
