package placement

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/placement/core"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/registry"
)

// These keep the answer within one message of the bus.
const (
	maxChanges      = 2000
	maxShareEffects = 10_000
)

// Policies returns the names of all the policies.
func Policies() config.Policies { return registry.Names() }

func (s Service) applyConfig(
	now time.Time, actor string, role ebbv1.Role, r *ebbv1.ApplyConfigRequest,
) (*busv1.Reply, error) {
	next, err := clusterfile.Parse([]byte(r.GetDocument()), Policies()...)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	if err := next.CheckLive(s.State().Config.Without); err != nil {
		return nil, err
	}
	review, err := s.Propose(now, core.Proposal{
		Config:     next,
		Actor:      actor,
		Reason:     r.GetReason(),
		Admin:      role == ebbv1.Role_ROLE_ADMIN,
		IfRevision: r.GetIfRevision(),
		DryRun:     r.GetDryRun(),
		Prune:      r.GetPrune(),
	})
	if err != nil {
		return nil, err
	}
	effects, omitted := review.ShareEffects(maxShareEffects)
	return &busv1.Reply{Kind: &busv1.Reply_Applied{Applied: &ebbv1.ApplyConfigResponse{
		Revision:            s.State().Revision,
		Changes:             review.Describe(maxChanges),
		ShareEffects:        codec.Each(effects, shareEffect),
		OmittedShareEffects: uint32(omitted),
		Warnings:            review.Warnings,
	}}}, nil
}

func shareEffect(e config.ShareEffect) *ebbv1.ShareEffect {
	return &ebbv1.ShareEffect{Budget: e.Budget, Pool: string(e.Pool), FractionBefore: e.Before, FractionAfter: e.After}
}
