package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// deliveries passes the calls about webhooks and other destinations to the delivery service.
type deliveries struct {
	commands *command.Sender
}

// CreateDestination implements ebb.v1.EbbService.
func (s *deliveries) CreateDestination(
	ctx context.Context, r *ebbv1.CreateDestinationRequest,
) (*ebbv1.Destination, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_CreateDestination{CreateDestination: r}})
	return reply.GetDestination(), err
}

// UpdateDestination implements ebb.v1.EbbService.
func (s *deliveries) UpdateDestination(
	ctx context.Context, r *ebbv1.UpdateDestinationRequest,
) (*ebbv1.Destination, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_UpdateDestination{UpdateDestination: r}})
	return reply.GetDestination(), err
}

// DeleteDestination implements ebb.v1.EbbService.
func (s *deliveries) DeleteDestination(
	ctx context.Context, r *ebbv1.DeleteDestinationRequest,
) (*ebbv1.Destination, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_DeleteDestination{DeleteDestination: r}})
	return reply.GetDestination(), err
}

// ListDestinations implements ebb.v1.EbbService.
func (s *deliveries) ListDestinations(
	ctx context.Context, r *ebbv1.ListDestinationsRequest,
) (*ebbv1.ListDestinationsResponse, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_ListDestinations{ListDestinations: r}})
	return reply.GetDestinations(), err
}

// ListDeliveries implements ebb.v1.EbbService.
func (s *deliveries) ListDeliveries(
	ctx context.Context, r *ebbv1.ListDeliveriesRequest,
) (*ebbv1.ListDeliveriesResponse, error) {
	size, _, err := page(r.GetPageSize(), "")
	if err != nil {
		return nil, err
	}
	r.PageSize = int32(size)
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_ListDeliveries{ListDeliveries: r}})
	return reply.GetDeliveries(), err
}

// ResendDeliveries implements ebb.v1.EbbService.
func (s *deliveries) ResendDeliveries(
	ctx context.Context, r *ebbv1.ResendDeliveriesRequest,
) (*ebbv1.ResendDeliveriesResponse, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_ResendDeliveries{ResendDeliveries: r}})
	return reply.GetResent(), err
}

// DismissDeliveries implements ebb.v1.EbbService.
func (s *deliveries) DismissDeliveries(
	ctx context.Context, r *ebbv1.DismissDeliveriesRequest,
) (*ebbv1.DismissDeliveriesResponse, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_DismissDeliveries{DismissDeliveries: r}})
	return reply.GetDismissed(), err
}

// PauseDeliveries implements ebb.v1.EbbService.
func (s *deliveries) PauseDeliveries(
	ctx context.Context, _ *ebbv1.PauseDeliveriesRequest,
) (*ebbv1.ListDestinationsResponse, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_SwitchDeliveries{SwitchDeliveries: false}})
	return reply.GetDestinations(), err
}

// ResumeDeliveries implements ebb.v1.EbbService.
func (s *deliveries) ResumeDeliveries(
	ctx context.Context, _ *ebbv1.ResumeDeliveriesRequest,
) (*ebbv1.ListDestinationsResponse, error) {
	reply, err := s.commands.To(ctx, bus.Delivery,
		&busv1.Command{Kind: &busv1.Command_SwitchDeliveries{SwitchDeliveries: true}})
	return reply.GetDestinations(), err
}
