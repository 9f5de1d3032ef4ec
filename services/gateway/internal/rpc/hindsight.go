package rpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/hindsight"
)

// GetClusterState implements ebb.v1.EbbService.
func (s *Server) GetClusterState(ctx context.Context, r *ebbv1.GetClusterStateRequest) (*ebbv1.ClusterState, error) {
	return foldAfresh(ctx, s, func(log codec.Commits) (*ebbv1.ClusterState, error) { return hindsight.State(log, r) })
}

// GetStory implements ebb.v1.EbbService.
func (s *Server) GetStory(ctx context.Context, r *ebbv1.GetStoryRequest) (*ebbv1.Story, error) {
	subject, err := hindsight.ParseSubject(r.GetId())
	if err != nil {
		return nil, invalid("%v", err)
	}
	if _, err := s.target(ctx, "id", subject.Job.String(), authz.See); err != nil {
		return nil, err
	}
	sees := func(job work.Spec) bool {
		return s.View.Sees(caller(ctx), authz.Owner{Budget: job.Budget, User: job.User})
	}
	return foldAfresh(ctx, s, func(log codec.Commits) (*ebbv1.Story, error) { return hindsight.Story(log, subject, sees) })
}

func foldAfresh[Answer any](ctx context.Context, s *Server, fold func(codec.Commits) (*Answer, error)) (*Answer, error) {
	if err := s.folds.begin(caller(ctx)); err != nil {
		return nil, err
	}
	defer s.folds.end(caller(ctx))
	answer, err := fold(codec.DecodeCommits(s.Log.Read(ctx, 0)))
	switch refused, ok := errors.AsType[*refusal.Error](err); {
	case !ok:
		return answer, unavailable(err)
	case refused.Kind == refusal.Denied:
		return nil, status.Error(codes.PermissionDenied, refused.Message)
	case refused.Kind == refusal.NotFound:
		return nil, status.Error(codes.NotFound, refused.Message)
	}
	return nil, invalid("%v", err)
}
