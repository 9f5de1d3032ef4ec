package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// ImportDemand implements ebb.v1.EbbService.
func (s *Server) ImportDemand(ctx context.Context, r *ebbv1.ImportDemandRequest) (*ebbv1.ImportDemandResponse, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	if pool := work.Pool(r.GetPool()); pool == work.NoGPU || !s.View.HasPool(pool) {
		return nil, invalid("pool is %.80q, expected a GPU model as ebb nodes shows it", r.GetPool())
	}
	reply, err := s.commandTo(ctx, bus.DemandEstimator, &busv1.Command{Kind: &busv1.Command_ImportDemand{ImportDemand: r}})
	return reply.GetImported(), err
}
