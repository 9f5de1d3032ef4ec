package rpc

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// ListNodes implements ebb.v1.EbbService.
func (s *Server) ListNodes(ctx context.Context, r *ebbv1.ListNodesRequest) (*ebbv1.ListNodesResponse, error) {
	size, from, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	filter := view.NodeFilter{OutOfService: r.GetOutOfService()}
	if filter.Models, err = work.ParseModels(r.GetGpuModels()); err != nil {
		return nil, invalid("gpu_models %v", err)
	}
	if filter.Labels, err = work.ParseLabels(r.GetLabels()); err != nil {
		return nil, invalid("labels %v", err)
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	nodes, next := s.View.Nodes(caller(ctx), filter, int(from), size, time.Now())
	response := &ebbv1.ListNodesResponse{Nodes: nodes}
	if next != 0 {
		response.NextPageToken = strconv.Itoa(next)
	}
	return response, nil
}

// GetNode implements ebb.v1.EbbService.
func (s *Server) GetNode(ctx context.Context, r *ebbv1.GetNodeRequest) (*ebbv1.Node, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	node, err := s.node(ctx, r.GetName())
	if err == nil {
		node.Devices = s.View.GPUs(caller(ctx), work.NodeName(r.GetName()), s.Telemetry.Load)
	}
	return node, err
}

// DrainNode implements ebb.v1.EbbService.
func (s *Server) DrainNode(ctx context.Context, r *ebbv1.DrainNodeRequest) (*ebbv1.Node, error) {
	if _, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_Drain{Drain: r}}); err != nil {
		return nil, err
	}
	return s.node(ctx, r.GetName())
}

// ResumeNode implements ebb.v1.EbbService.
func (s *Server) ResumeNode(ctx context.Context, r *ebbv1.ResumeNodeRequest) (*ebbv1.Node, error) {
	if _, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_Resume{Resume: r}}); err != nil {
		return nil, err
	}
	return s.node(ctx, r.GetName())
}

// DeclareNodeLost implements ebb.v1.EbbService.
func (s *Server) DeclareNodeLost(ctx context.Context, r *ebbv1.DeclareNodeLostRequest) (*ebbv1.Node, error) {
	if _, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_DeclareLost{DeclareLost: r}}); err != nil {
		return nil, err
	}
	return s.node(ctx, r.GetName())
}

// RemoveNode implements ebb.v1.EbbService.
func (s *Server) RemoveNode(ctx context.Context, r *ebbv1.RemoveNodeRequest) (*ebbv1.RemoveNodeResponse, error) {
	if _, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_RemoveNode{RemoveNode: r}}); err != nil {
		return nil, err
	}
	return &ebbv1.RemoveNodeResponse{Name: r.GetName()}, nil
}

func (s *Server) node(ctx context.Context, name string) (*ebbv1.Node, error) {
	if node := s.View.Node(caller(ctx), work.NodeName(name), time.Now()); node != nil {
		return node, nil
	}
	return nil, status.Errorf(codes.NotFound, "there is no node %.130q", name)
}
