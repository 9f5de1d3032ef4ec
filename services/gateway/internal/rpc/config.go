package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// partialMark is no key of a cluster.yaml, so that nobody opens every budget to all by applying a
// part with a stronger token.
const partialMark = "partial: true # other teams' people and spending limits are left out, so this cannot be applied\n"

// GetConfig implements ebb.v1.EbbService. A manager gets the whole, since they apply the whole.
func (s *Server) GetConfig(ctx context.Context, r *ebbv1.GetConfigRequest) (*ebbv1.ConfigDocument, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	c := caller(ctx)
	partial := !c.SeesAllUsage() && (c.Role != manager || !s.View.ListedAsAnyManager(c.Name))
	seen, revision := s.View.Config()
	if wanted := r.GetRevision(); wanted != 0 && wanted != revision {
		if partial {
			return nil, status.Error(codes.PermissionDenied, "an earlier revision is shown only to those who may read the whole config")
		}
		return s.earlierConfig(ctx, wanted, revision)
	}
	var mark string
	if partial {
		seen, revision = s.View.ConfigSeenBy(c)
		mark = partialMark
	}
	return &ebbv1.ConfigDocument{Revision: revision, Document: mark + seen.Document(), Partial: partial, TimeZone: seen.Calendar.Location().String()}, nil
}

func (s *Server) earlierConfig(ctx context.Context, revision, inForce uint64) (*ebbv1.ConfigDocument, error) {
	missing := status.Errorf(codes.NotFound, "there is no revision %d; the one in force is %d", revision, inForce)
	position := s.View.PositionOfRevision(revision)
	if position == 0 {
		return nil, missing
	}
	entry, err := s.Log.Get(ctx, events.Position(position))
	if err != nil {
		return nil, unavailable(err)
	}
	commit, err := codec.DecodeCommit(entry)
	if err != nil {
		return nil, unavailable(err)
	}
	for _, e := range commit.Events {
		if applied, ok := e.(event.ConfigApplied); ok && applied.Revision == revision {
			c := applied.Config
			return &ebbv1.ConfigDocument{Revision: revision, Document: c.Document(), TimeZone: c.Calendar.Location().String()}, nil
		}
	}
	return nil, missing
}

// ApplyConfig implements ebb.v1.EbbService.
func (s *Server) ApplyConfig(ctx context.Context, r *ebbv1.ApplyConfigRequest) (*ebbv1.ApplyConfigResponse, error) {
	reply, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_ApplyConfig{ApplyConfig: r}})
	return reply.GetApplied(), err
}
