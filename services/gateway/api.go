package gateway

import (
	"context"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/admission"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/rpc"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
)

// stores hold what the API serves that is not in the log.
type stores struct {
	output       *output.Store
	environments *environment.Store
	passes       *signin.Store
	gpuLoad      *gpuload.Readings
}

func (g *Gateway) openStores(ctx context.Context) (s stores, err error) {
	s.gpuLoad = &gpuload.Readings{}
	s.output, err = output.Open(ctx, g.Conn, g.Replicas)
	if err != nil {
		return s, err
	}
	s.environments, err = environment.Open(ctx, g.Conn, g.Replicas)
	if err != nil {
		return s, err
	}
	s.passes, err = signin.NewStore(g.Conn, g.Replicas)
	return s, err
}

// newAPI connects the parts of the API. Closing stopping ends the calls that would otherwise stay open.
func (g *Gateway) newAPI(model *view.View, s stores, stopping <-chan struct{}) (*transport.API, *nodesession.Leases) {
	commands := command.NewSender(g.Conn, model.Cursor)
	leases := &nodesession.Leases{
		Conn: g.Conn, Log: g.Log, View: model.Assignments, Commands: commands, Environments: s.environments,
		Guard: g.Guard, Logger: g.Logger,
	}
	return &transport.API{
		Authenticator: authn.NewAuthenticator(model.Tokens, g.Log, stopping),
		Authorizer:    authz.Authorizer{Managers: model.Access},
		Limiter:       &admission.Limiter{Settings: model.Config},
		Users: rpc.NewService(rpc.Dependencies{
			Conn: g.Conn, Log: g.Log, View: model, Ledger: g.Ledger, Commands: commands, Output: s.output,
			Environments: s.environments, Passes: s.passes, GPULoad: s.gpuLoad, Disk: g.Headroom, Logger: g.Logger,
		}),
		Agents: &nodesession.Service{
			Leases:    leases,
			Output:    nodesession.Output{View: model.Jobs, Store: s.output, Disk: g.Headroom},
			Terminals: nodesession.Terminals{Conn: g.Conn},
		},
		Logger: g.Logger,
	}, leases
}
