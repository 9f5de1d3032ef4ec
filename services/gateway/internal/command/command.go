// Package command sends callers' commands to the services that handle them, and waits until the gateway's view shows
// the effect.
package command

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

const (
	// A heartbeat queues for placement behind at most this many of the users' commands. A large command
	// counts once more for each weightUnit of its size.
	maxInFlight = 512
	weightUnit  = 64 << 10
	// This many more commands may wait for their turn. The rest are told to retry.
	maxQueued = 4096
)

// A Sender is safe for concurrent use.
type Sender struct {
	caller   bus.Caller
	cursor   *view.Cursor
	inFlight *semaphore.Weighted
	queued   atomic.Int64
}

// NewSender returns a Sender with an empty queue.
func NewSender(caller bus.Caller, cursor *view.Cursor) *Sender {
	return &Sender{caller: caller, cursor: cursor, inFlight: semaphore.NewWeighted(maxInFlight)}
}

// ToPlacement is To for placement. Users' commands wait for their turn, and nodes' reports do not.
func (s *Sender) ToPlacement(ctx context.Context, command *busv1.Command) (*busv1.Reply, error) {
	if command.GetReport() == nil {
		weight := int64(1 + proto.Size(command)/weightUnit)
		if err := s.awaitTurn(ctx, weight); err != nil {
			return nil, err
		}
		defer s.inFlight.Release(weight)
	}
	return s.To(ctx, bus.Placement, command)
}

func (s *Sender) awaitTurn(ctx context.Context, weight int64) error {
	defer s.queued.Add(-1)
	if s.queued.Add(1) > maxQueued {
		return apierror.RetryLater(ctx, time.Second,
			"%d commands are waiting for placement, the most that a gateway takes; try again shortly", maxQueued)
	}
	return apierror.Unavailable(s.inFlight.Acquire(ctx, weight))
}

// To sends a command in the caller's name, and returns once the view shows its effect.
func (s *Sender) To(ctx context.Context, service bus.Service, command *busv1.Command) (*busv1.Reply, error) {
	user := authz.CallerOf(ctx)
	command.Actor, command.Role = user.Name, ebbv1.Role(user.Role)
	reply, err := service.Call(ctx, s.caller, command)
	if err != nil {
		return nil, err
	}
	return reply, apierror.Unavailable(s.cursor.Reach(ctx, reply.GetPosition()))
}
