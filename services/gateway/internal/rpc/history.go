package rpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
	"github.com/ebb-scheduler/ebb/services/internal/verify/hindsight"
)

// history answers questions about the past by replaying the log.
type history struct {
	access  *view.Access
	log     *events.Log
	finder  *jobFinder
	replays replayLimit
}

// GetClusterState implements ebb.v1.EbbService.
func (s *history) GetClusterState(ctx context.Context, r *ebbv1.GetClusterStateRequest) (*ebbv1.ClusterState, error) {
	return replay(ctx, s, func(log codec.Commits) (*ebbv1.ClusterState, error) { return hindsight.State(log, r) })
}

// GetStory implements ebb.v1.EbbService.
func (s *history) GetStory(ctx context.Context, r *ebbv1.GetStoryRequest) (*ebbv1.Story, error) {
	subject, err := hindsight.ParseSubject(r.GetId())
	if err != nil {
		return nil, apierror.Invalid("%v", err)
	}
	if _, err := s.finder.target(ctx, "id", subject.Job.String(), authz.See); err != nil {
		return nil, err
	}
	sees := func(job work.Spec) bool {
		c := authz.CallerOf(ctx)
		return c.SeesAllUsage() || s.access.Sees(c, authz.Owner{Budget: job.Budget, User: job.User})
	}
	return replay(ctx, s, func(log codec.Commits) (*ebbv1.Story, error) { return hindsight.Story(log, subject, sees) })
}

// VerifyLog implements ebb.v1.EbbService.
func (s *history) VerifyLog(ctx context.Context, r *ebbv1.VerifyLogRequest) (*ebbv1.Verification, error) {
	var kept []events.Mark
	for _, text := range r.GetHeads() {
		head, err := audit.ParseHead(text)
		if err != nil {
			return nil, apierror.Invalid("heads has %.100q, %v", text, err)
		}
		kept = append(kept, head)
	}
	if err := s.replays.begin(authz.CallerOf(ctx)); err != nil {
		return nil, err
	}
	defer s.replays.end(authz.CallerOf(ctx))
	export, into := io.Pipe()
	defer export.Close()
	go func() {
		_, err := s.log.Export(ctx, into)
		into.CloseWithError(err)
	}()
	verification, err := audit.Verify(ctx, export, kept)
	return verification, apierror.Unavailable(err)
}

func replay[Answer any](ctx context.Context, s *history, fold func(codec.Commits) (*Answer, error)) (*Answer, error) {
	if err := s.replays.begin(authz.CallerOf(ctx)); err != nil {
		return nil, err
	}
	defer s.replays.end(authz.CallerOf(ctx))
	answer, err := fold(codec.DecodeCommits(s.log.Read(ctx, 0)))
	switch refused, ok := errors.AsType[*refusal.Error](err); {
	case !ok:
		return answer, apierror.Unavailable(err)
	case refused.Kind == refusal.Denied:
		return nil, status.Error(codes.PermissionDenied, refused.Message)
	case refused.Kind == refusal.NotFound:
		return nil, status.Error(codes.NotFound, refused.Message)
	}
	return nil, apierror.Invalid("%v", err)
}
