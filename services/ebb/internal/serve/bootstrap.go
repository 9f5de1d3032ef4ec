package serve

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

// Admin is the user that the first admin token speaks for.
const Admin = "admin"

// Grant makes a token speak for a user or a node, once a gateway leads.
func (h *Host) Grant(ctx context.Context, token, subject string, role event.Role) error {
	caller := natsadapter.Caller(h.Conn)
	return retry.While(ctx, noLeader, func() error { return gateway.Grant(ctx, caller, token, subject, role) })
}

// FirstTokens are those of --admin-token-file and --bridge-token-file. Either may be empty.
type FirstTokens struct{ Admin, Bridge string }

// GrantFirst makes them speak for the user admin, and for the default bridge.
func (h *Host) GrantFirst(ctx context.Context, tokens FirstTokens) error {
	if err := h.grantFromFile(ctx, "--admin-token-file", tokens.Admin, Admin, event.RoleAdmin); err != nil {
		return err
	}
	return h.grantFromFile(ctx, "--bridge-token-file", tokens.Bridge, string(work.DefaultBridge), event.RoleBridge)
}

func (h *Host) grantFromFile(ctx context.Context, flag, token, subject string, role event.Role) error {
	if token == "" {
		return nil
	}
	err := h.Grant(ctx, token, subject, role)
	if errors.Is(err, gateway.ErrRevoked) {
		h.Logger.Warn("the token in " + flag + " has expired or been revoked; delete the file to have a new one made")
		return nil
	}
	return err
}

// ApplyConfig applies the cluster.yaml of --config, once placement leads.
func (h *Host) ApplyConfig(ctx context.Context, request *ebbv1.ApplyConfigRequest) error {
	err := h.ask(ctx, &busv1.Command{
		Actor: Admin, Role: ebbv1.Role_ROLE_ADMIN, Kind: &busv1.Command_ApplyConfig{ApplyConfig: request},
	})
	if err != nil {
		return status.Error(status.Code(err), fmt.Sprint("--config: ", codec.ErrorText(err)))
	}
	return nil
}

// AwaitPlacement returns once placement leads. It asks about no jobs.
func (h *Host) AwaitPlacement(ctx context.Context) error {
	return h.ask(ctx, &busv1.Command{Kind: &busv1.Command_Reasons{Reasons: &busv1.JobIds{}}})
}

func (h *Host) ask(ctx context.Context, command *busv1.Command) error {
	return retry.While(ctx, noLeader, func() error {
		_, err := bus.Placement.Call(ctx, natsadapter.Caller(h.Conn), command)
		return err
	})
}

func noLeader(err error) bool { return status.Code(err) == codes.Unavailable }
