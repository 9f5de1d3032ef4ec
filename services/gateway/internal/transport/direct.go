package transport

import (
	"context"
	"math"
	"path"
	"slices"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
)

// Direct takes calls without a connection. Each passes the same checks as a call from the network.
type Direct struct {
	api   *API
	calls *semaphore.Weighted
}

// NewDirect returns a way into an API.
func NewDirect(api *API) *Direct { return &Direct{api, semaphore.NewWeighted(math.MaxInt32)} }

// Call makes a unary call of the users' service, such as "/ebb.v1.EbbService/GetJob".
func (d *Direct) Call(ctx context.Context, method string, request proto.Message) (proto.Message, error) {
	methods := ebbv1.EbbService_ServiceDesc.Methods
	i := slices.IndexFunc(methods, func(m grpc.MethodDesc) bool { return m.MethodName == path.Base(method) })
	if i < 0 {
		return nil, status.Errorf(codes.Unimplemented, "there is no unary method %s", method)
	}
	if !d.calls.TryAcquire(1) {
		return nil, apierror.ErrStopping
	}
	defer d.calls.Release(1)
	read := func(into any) error {
		proto.Merge(into.(proto.Message), request)
		return nil
	}
	response, err := methods[i].Handler(d.api.Users, ctx, read, d.checkUnary)
	if err != nil {
		return nil, err
	}
	return response.(proto.Message), nil
}

func (d *Direct) checkUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	for _, check := range slices.Backward(d.api.unaryChecks()) {
		next := handle
		handle = func(ctx context.Context, request any) (any, error) { return check(ctx, request, info, next) }
	}
	return handle(ctx, request)
}

// Attend serves an agent's stream of reports and assignments.
func (d *Direct) Attend(stream grpc.ServerStream) error {
	if !d.calls.TryAcquire(1) {
		return apierror.ErrStopping
	}
	defer d.calls.Release(1)
	info := &grpc.StreamServerInfo{FullMethod: ebbv1.AgentService_Attend_FullMethodName}
	handle := func(_ any, stream grpc.ServerStream) error {
		return d.api.Agents.Attend(&grpc.GenericServerStream[ebbv1.NodeReport, ebbv1.Assignment]{ServerStream: stream})
	}
	for _, check := range slices.Backward(d.api.streamChecks()) {
		next := handle
		handle = func(service any, stream grpc.ServerStream) error { return check(service, stream, info, next) }
	}
	return handle(d.api.Agents, stream)
}

// Shutdown refuses new calls, and waits for those under way or for the context to end.
func (d *Direct) Shutdown(ctx context.Context) { _ = d.calls.Acquire(ctx, math.MaxInt32) }
