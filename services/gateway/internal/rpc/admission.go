package rpc

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/admission"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// A burden is a kind of call that is costly for as long as it lasts.
type burden int

const (
	streams burden = iota
	reports
)

var burdens = [...]struct {
	name           string
	perUser, inAll int
}{
	streams: {"open streams and waits", 1024, 32768},
	reports: {"queries of the ledger under way", 8, 32},
}

var costlyCalls = map[string]burden{
	ebbv1.EbbService_WaitJob_FullMethodName:       streams,
	ebbv1.EbbService_ListEvents_FullMethodName:    streams,
	ebbv1.EbbService_GetUsage_FullMethodName:      reports,
	ebbv1.EbbService_ListCharges_FullMethodName:   reports,
	ebbv1.EbbService_CompareLedger_FullMethodName: reports,
}

const (
	// A heartbeat queues for placement behind at most so many of the users' commands. A large one
	// counts once more for each commandUnit.
	maxCommands = 512
	commandUnit = 64 << 10
	// So many more may wait for their turn. The rest are put off.
	maxQueued = 4096
	// lookupsPerSecond is how often unknown tokens may send the gateway to the log.
	lookupsPerSecond = 20
	// So many calls may wait for that, each holding up to a callWindow.
	maxUnknown = 1024

	retryAfterKey = "retry-after"
)

// A limiter keeps one user from taking the gateway, or placement, from the others and from the nodes.
type limiter struct {
	rates           admission.Rates
	held            [len(burdens)]admission.Counts
	queued, unknown atomic.Int64

	prepare    sync.Once
	commands   *semaphore.Weighted
	lookups    singleflight.Group
	lookupPace *rate.Limiter
}

func (a *limiter) ready() *limiter {
	a.prepare.Do(func() {
		a.commands, a.lookupPace = semaphore.NewWeighted(maxCommands), rate.NewLimiter(lookupsPerSecond, 1)
	})
	return a
}

func fromAgent(method string) bool { return strings.HasPrefix(method, "/ebb.v1.AgentService/") }

func (s *Server) admitUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if fromAgent(info.FullMethod) {
		return handle(ctx, request)
	}
	if err := s.pace(ctx); err != nil {
		return nil, err
	}
	if err := checkBounds(request); err != nil {
		return nil, err
	}
	if kind, costly := costlyCalls[info.FullMethod]; costly {
		defer s.admission.held[kind].Release(caller(ctx).Name)
		if err := s.admission.hold(ctx, kind); err != nil {
			return nil, err
		}
	}
	return handle(ctx, request)
}

func (s *Server) admitStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if fromAgent(info.FullMethod) {
		return handle(service, stream)
	}
	ctx := stream.Context()
	if err := s.pace(ctx); err != nil {
		return err
	}
	defer s.admission.held[streams].Release(caller(ctx).Name)
	if err := s.admission.hold(ctx, streams); err != nil {
		return err
	}
	return handle(service, boundedStream{stream})
}

// pace holds the caller, with all their tokens, to the rate in force.
func (s *Server) pace(ctx context.Context) error {
	who := caller(ctx)
	inForce, _ := s.View.Config()
	perSecond, setting := inForce.API.RequestsPerSecond, "api.requests_per_second"
	if who.Role == event.RoleAdmin {
		perSecond, setting = inForce.API.AdminRequestsPerSecond, "api.admin_requests_per_second"
	}
	if perSecond == config.AnyRate {
		return nil
	}
	if wait := s.admission.rates.Take(who.Name, int(perSecond), inForce.API.Burst, time.Now()); wait > 0 {
		return putOff(ctx, wait, "%s has made more than %d requests a second; slow down, or have an admin raise %s", who.Name, perSecond, setting)
	}
	return nil
}

// hold counts a call whether or not it refuses it.
func (a *limiter) hold(ctx context.Context, kind burden) error {
	user, most := caller(ctx).Name, burdens[kind]
	switch own, total := a.held[kind].Add(user); {
	case own > most.perUser:
		return putOff(ctx, time.Second, "%s has %d %s, the most for one user; try again when one has ended", user, most.perUser, most.name)
	case total > most.inAll:
		return putOff(ctx, time.Second, "the gateway has %d %s, the most that it takes; try again when one has ended", most.inAll, most.name)
	}
	return nil
}

// putOff refuses a call that is worth repeating, and says when, as each protocol's clients expect.
func putOff(ctx context.Context, wait time.Duration, format string, args ...any) error {
	_ = grpc.SetHeader(ctx, metadata.Pairs(retryAfterKey, strconv.Itoa(int(math.Ceil(wait.Seconds()))))) // it fails once the caller has left
	return bus.PutOff(wait, fmt.Sprintf(format, args...))
}

// queue waits for a command's turn to be sent to placement. A node's report does not wait.
func (a *limiter) queue(ctx context.Context, command *busv1.Command) (done func(), _ error) {
	if command.GetReport() != nil {
		return func() {}, nil
	}
	defer a.queued.Add(-1)
	if a.queued.Add(1) > maxQueued {
		return nil, putOff(ctx, time.Second, "%d commands are waiting for placement, the most that a gateway takes; try again shortly", maxQueued)
	}
	weight := int64(1 + proto.Size(command)/commandUnit)
	return func() { a.commands.Release(weight) }, unavailable(a.ready().commands.Acquire(ctx, weight))
}

// syncTokens is sync for callers who are not yet known, and may be any number. They share one
// question to the log, which is asked after the last of them has come.
func (s *Server) syncTokens(ctx context.Context) error {
	a := s.admission.ready()
	defer a.unknown.Add(-1)
	if a.unknown.Add(1) > maxUnknown {
		return status.Error(codes.Unavailable, "too many calls wait for their tokens to be looked up; try again shortly")
	}
	answer, err, _ := a.lookups.Do("", func() (any, error) {
		time.Sleep(a.lookupPace.Reserve().Delay())
		a.lookups.Forget("")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return s.Log.Head(ctx)
	})
	if err != nil {
		return unavailable(err)
	}
	head, _ := answer.(events.Position)
	return unavailable(s.View.Reach(ctx, uint64(head)))
}
