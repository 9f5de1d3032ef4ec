package api

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/bus/busv1"
)

// GetConfig implements ebb.v1.EbbService.
func (s *Server) GetConfig(ctx context.Context, _ *ebbv1.GetConfigRequest) (*ebbv1.ConfigDocument, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	inForce, revision := s.View.Config()
	return &ebbv1.ConfigDocument{Revision: revision, Document: inForce.Document()}, nil
}

// ApplyConfig implements ebb.v1.EbbService.
func (s *Server) ApplyConfig(ctx context.Context, r *ebbv1.ApplyConfigRequest) (*ebbv1.ApplyConfigResponse, error) {
	reply, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_ApplyConfig{ApplyConfig: r}})
	return reply.GetApplied(), err
}
