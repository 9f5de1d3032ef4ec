// Package gateway serves gRPC, REST and the web console on one port, for users and agents.
//
// A call arrives in internal/transport. Then authn checks its token, authz checks its role, and admission applies the
// user's limits. Users' calls go on to rpc, and agents' calls to nodesession. Both read from view, and send changes
// through command. The console is a client of the same API.
package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/console"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/rpc"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// RecentJobs is how many finished jobs a gateway usually answers for without the ledger.
const RecentJobs = 10_000

// EmptyView returns what a gateway that keeps so many finished jobs folds the log into.
func EmptyView(recentJobs int) snapshot.State { return view.New(nil, recentJobs).Folded() }

// shutdownGrace is how long the calls under way may take once the gateway is told to stop.
const shutdownGrace = 3 * time.Second

// extendTimeout is how long it first waits for placement to extend the nodes' leases.
const extendTimeout = 3 * time.Second

// Gateway serves the API.
type Gateway struct {
	Conn      *nats.Conn
	Log       *events.Log
	Snapshots *snapshot.Store
	Ledger    rpc.Ledger
	Health    *health.Part
	Logger    *slog.Logger
	// Replicas is for the streams of jobs' output and variables, if those have to be made.
	Replicas   int
	RecentJobs int
	// Started must also hold for /readyz to say that jobs can run.
	Started func() bool
	// ReadyWithoutNodes is for a gateway that nodes may be unable to reach until it says that it is ready.
	ReadyWithoutNodes bool
	// Headroom is nil if the log's store is not to be watched.
	Headroom *diskspace.Gauge
	// Guard is nil to trust the log as it is.
	Guard *integrity.Guard
	// TLS is nil to serve in clear.
	TLS *tls.Config
	// SignOnSecret is the client secret for the identity provider. It is empty for a public client.
	SignOnSecret string
	// Demo marks every page of the console as showing a pretend cluster.
	Demo bool
}

// CreateStreams makes the streams of jobs' output and variables, for a backup to be restored into.
func CreateStreams(ctx context.Context, conn *nats.Conn, replicas int) error {
	if _, err := output.Open(ctx, conn, replicas); err != nil {
		return err
	}
	_, err := environment.Open(ctx, conn, replicas)
	return err
}

// A front is how calls reach the API.
type front struct {
	// serve takes calls until shutdown, which waits for the calls under way.
	serve    func()
	shutdown func(context.Context)
}

// Serve answers on a listener until the context ends, and then finishes the calls under way.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	data, err := g.openBackend(ctx)
	if err != nil {
		return err
	}
	return g.run(ctx, data, func(handling context.Context, api *transport.API, model *view.View) (front, error) {
		mux, err := g.routes(handling, api, model, data.passes)
		if err != nil {
			return front{}, err
		}
		server := transport.NewServer(transport.DefaultLimits(), api, mux, g.TLS)
		return front{serve: func() { server.Serve(listener) }, shutdown: server.Shutdown}, nil
	})
}

// Direct takes calls from the same process, with every check that a call from the network meets.
type Direct = transport.Direct

// ServeDirect is Serve for a gateway that has neither a listener nor NATS, as in a simulation. It passes
// on the API once that is ready. Jobs' output and variables, terminals and the calls that read the raw
// log need NATS, and must not be used.
func (g *Gateway) ServeDirect(ctx context.Context, log port.LogReader, caller bus.Caller, ready func(*Direct)) error {
	data := backend{log: log, caller: caller, gpuLoad: &gpuload.Readings{}}
	return g.run(ctx, data, func(_ context.Context, api *transport.API, _ *view.View) (front, error) {
		direct := transport.NewDirect(api)
		return front{serve: func() { ready(direct) }, shutdown: direct.Shutdown}, nil
	})
}

func (g *Gateway) routes(
	ctx context.Context, api *transport.API, model *view.View, passes *signin.Store,
) (http.Handler, error) {
	handler, err := api.Handler(ctx)
	if err != nil {
		return nil, err
	}
	client, err := api.Client(ctx)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	pages := &console.Console{API: client, Passes: passes, SignOn: api.SignOn, Logger: g.Logger, Demo: g.Demo}
	mux.Handle("/console/", pages.Handler())
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	ready := &readiness{Gateway: g, nodes: model.Nodes}
	mux.Handle("GET /readyz", ready)
	return mux, ready.follow(ctx)
}

func (g *Gateway) run(
	ctx context.Context, data backend, open func(context.Context, *transport.API, *view.View) (front, error),
) error {
	group, ctx := errgroup.WithContext(ctx)
	model := view.Resume(ctx, g.Snapshots, data.log, g.RecentJobs)
	// The handler and the view outlast the connections. A call that they cut short would end with an
	// internal error, whereas a closed connection tells the client to try again.
	handling, stopHandling := context.WithCancel(context.WithoutCancel(ctx))
	defer stopHandling()
	stopping := make(chan struct{})
	api, leases := g.newAPI(model, data, stopping)
	if err := data.gpuLoad.Follow(handling, data.caller.Bus); err != nil {
		return err
	}
	server, err := open(handling, api, model)
	if err != nil {
		return err
	}

	group.Go(func() error { return model.Run(handling, data.caller.Clock, g.Logger) })
	go g.reportPosition(handling, model.Cursor)
	if g.Headroom != nil {
		group.Go(func() error {
			g.Headroom.Watch(ctx, g.Logger)
			return nil
		})
	}
	if data.renewals != nil {
		group.Go(func() error {
			api.SignOn.KeepChecked(ctx)
			return nil
		})
	}
	if data.environments != nil {
		group.Go(func() error {
			data.environments.KeepSwept(ctx, model.Environments, g.Logger)
			return nil
		})
	}
	group.Go(func() error {
		if g.catchUp(ctx, model.Cursor) {
			server.serve()
		}
		return nil
	})
	group.Go(func() error {
		defer stopHandling()
		<-ctx.Done()
		g.Health.Set(health.Stopping)
		g.extendLeases(handling, leases)
		close(stopping)
		finishing, cancel := context.WithTimeout(handling, shutdownGrace)
		defer cancel()
		server.shutdown(finishing)
		return nil
	})
	return group.Wait()
}

// catchUp keeps callers, who may have another gateway to go to, from one that is far behind.
func (g *Gateway) catchUp(ctx context.Context, cursor *view.Cursor) bool {
	if retry.While(ctx, func(error) bool { return true }, func() error { return cursor.Sync(ctx) }) != nil {
		return false
	}
	g.Health.Set(health.Serving)
	return true
}

func (g *Gateway) reportPosition(ctx context.Context, cursor *view.Cursor) {
	for ctx.Err() == nil {
		position, advanced := cursor.Position()
		g.Health.Reach(position)
		select {
		case <-advanced:
		case <-ctx.Done():
		}
	}
}

func (g *Gateway) extendLeases(ctx context.Context, leases *nodesession.Leases) {
	ctx, cancel := context.WithTimeout(ctx, extendTimeout)
	defer cancel()
	if err := leases.Extend(ctx); err != nil {
		g.Logger.Info(
			"the gateway stops without extending the nodes' leases; a placement that stopped cleanly has done so",
			"error", err)
	}
}
