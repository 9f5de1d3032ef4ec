package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// partialMark is no key of a cluster.yaml, so that nobody opens every budget to all by applying a
// part with a stronger token.
const partialMark = "partial: true # other teams' people and spending limits are left out, so this cannot be applied\n"

// configs shows and applies cluster.yaml.
type configs struct {
	view     *view.Config
	access   *view.Access
	log      *events.Log
	commands *command.Sender
}

// GetConfig implements ebb.v1.EbbService. A manager gets the whole, since they apply the whole.
func (s *configs) GetConfig(ctx context.Context, r *ebbv1.GetConfigRequest) (*ebbv1.ConfigDocument, error) {
	if err := syncView(ctx, s.view); err != nil {
		return nil, err
	}
	c := authz.CallerOf(ctx)
	partial := !c.SeesAllUsage() && (c.Role != event.RoleManager || !s.access.ListedAsAnyManager(c.Name))
	seen, revision := s.view.Config()
	if wanted := r.GetRevision(); wanted != 0 && wanted != revision {
		if partial {
			return nil, status.Error(codes.PermissionDenied,
				"an earlier revision is shown only to those who may read the whole config")
		}
		return s.earlierConfig(ctx, wanted, revision)
	}
	var mark string
	if partial {
		seen, revision = s.view.ConfigSeenBy(c)
		mark = partialMark
	}
	return &ebbv1.ConfigDocument{
		Revision: revision, Document: mark + clusterfile.Format(seen), Partial: partial,
		TimeZone: seen.Calendar.Location().String(),
	}, nil
}

func (s *configs) earlierConfig(ctx context.Context, revision, inForce uint64) (*ebbv1.ConfigDocument, error) {
	missing := status.Errorf(codes.NotFound, "there is no revision %d; the one in force is %d", revision, inForce)
	position := s.view.PositionOfRevision(revision)
	if position == 0 {
		return nil, missing
	}
	entry, err := s.log.Get(ctx, events.Position(position))
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	commit, err := codec.DecodeCommit(entry)
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	for _, e := range commit.Events {
		if applied, ok := e.(event.ConfigApplied); ok && applied.Revision == revision {
			c := applied.Config
			return &ebbv1.ConfigDocument{
				Revision: revision, Document: clusterfile.Format(c), TimeZone: c.Calendar.Location().String(),
			}, nil
		}
	}
	return nil, missing
}

// ApplyConfig implements ebb.v1.EbbService.
func (s *configs) ApplyConfig(ctx context.Context, r *ebbv1.ApplyConfigRequest) (*ebbv1.ApplyConfigResponse, error) {
	reply, err := s.commands.ToPlacement(ctx, &busv1.Command{Kind: &busv1.Command_ApplyConfig{ApplyConfig: r}})
	return reply.GetApplied(), err
}
