package gateway

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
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
	"github.com/ebb-scheduler/ebb/services/gateway/internal/signon"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// A backend is what the API reaches the cluster through.
type backend struct {
	log        port.LogReader
	restoredAt time.Time
	caller     bus.Caller
	// These hold what is not in the log. The first four are nil without NATS.
	output       *output.Store
	environments *environment.Store
	passes       *signin.Store
	renewals     *signon.Renewals
	gpuLoad      *gpuload.Readings
}

func (g *Gateway) openBackend(ctx context.Context) (s backend, err error) {
	s = backend{
		log: g.Log, restoredAt: g.Log.RestoredAt(), caller: natsadapter.Caller(g.Conn), gpuLoad: &gpuload.Readings{},
	}
	s.output, err = output.Open(ctx, g.Conn, g.Replicas)
	if err != nil {
		return s, err
	}
	s.environments, err = environment.Open(ctx, g.Conn, g.Replicas)
	if err != nil {
		return s, err
	}
	s.renewals, err = signon.NewRenewals(g.Conn, g.Replicas)
	if err != nil {
		return s, err
	}
	s.passes, err = signin.NewStore(g.Conn, g.Replicas)
	return s, err
}

// bridgeService implements ebb.v1.BridgeService.
type bridgeService struct {
	ebbv1.UnsafeBridgeServiceServer // so that a missing method does not compile

	nodesession.BridgedNodes
	*rpc.Workloads
}

// newAPI connects the parts of the API. Closing stopping ends the calls that would otherwise stay open.
func (g *Gateway) newAPI(model *view.View, s backend, stopping <-chan struct{}) (*transport.API, *nodesession.Leases) {
	commands := command.NewSender(s.caller, model.Cursor)
	leases := &nodesession.Leases{
		Caller: s.caller, Log: s.log, RestoredAt: s.restoredAt, View: model.Assignments, Commands: commands,
		Environments: s.environments, Guard: g.Guard, Logger: g.Logger,
	}
	jobKeys := s.environments.JobKeys(model.Assignments.EnvironmentOf)
	shared := rpc.Dependencies{
		Caller: s.caller, Conn: g.Conn, Log: g.Log, View: model, Ledger: g.Ledger, Commands: commands, Output: s.output,
		Environments: s.environments, Passes: s.passes, GPULoad: s.gpuLoad, Disk: g.Headroom, Logger: g.Logger,
	}
	return &transport.API{
		Authenticator: authn.NewAuthenticator(model.Tokens, jobKeys, s.log, stopping),
		Authorizer:    authz.Authorizer{Managers: model.Access},
		Limiter:       &admission.Limiter{Settings: model.Config},
		Users:         rpc.NewService(shared),
		SignOn: &signon.Service{
			Config: model.Config, Tokens: model.Tokens, Commands: commands, Renewals: s.renewals, Secret: g.SignOnSecret,
			Logger: g.Logger,
		},
		Bridges: bridgeService{
			BridgedNodes: nodesession.BridgedNodes{View: model.Bridges, Commands: commands, Environments: s.environments},
			Workloads:    rpc.NewWorkloads(shared),
		},
		Agents: &nodesession.Service{
			Leases:    leases,
			Output:    nodesession.Output{View: model.Jobs, Nodes: model.Nodes, Store: s.output, Disk: g.Headroom},
			Terminals: nodesession.Terminals{Conn: g.Conn},
		},
		Logger: g.Logger,
	}, leases
}
