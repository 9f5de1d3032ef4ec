package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// notifications shows and changes which emails the caller gets.
type notifications struct {
	commands *command.Sender
}

// GetNotifications implements ebb.v1.EbbService.
func (s *notifications) GetNotifications(
	ctx context.Context, r *ebbv1.GetNotificationsRequest,
) (*ebbv1.Notifications, error) {
	command := &busv1.Command{Kind: &busv1.Command_GetNotifications{GetNotifications: r}}
	reply, err := s.commands.To(ctx, bus.Delivery, command)
	return reply.GetNotifications(), err
}

// SetNotifications implements ebb.v1.EbbService.
func (s *notifications) SetNotifications(
	ctx context.Context, r *ebbv1.SetNotificationsRequest,
) (*ebbv1.Notifications, error) {
	if r.GetChoice() == nil {
		return nil, apierror.Invalid(`choice is missing, expected an object such as {"occasions": ["OCCASION_FAILED"]}`)
	}
	command := &busv1.Command{Kind: &busv1.Command_SetNotifications{SetNotifications: r.GetChoice()}}
	reply, err := s.commands.To(ctx, bus.Delivery, command)
	return reply.GetNotifications(), err
}
