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

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/console"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/rpc"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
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

// Serve answers on a listener until the context ends, and then finishes the calls under way.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	data, err := g.openStores(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	model := view.Resume(ctx, g.Snapshots, g.Log, g.RecentJobs)
	// The handler and the view outlast the connections. A call that they cut short would end with an
	// internal error, whereas a closed connection tells the client to try again.
	handling, stopHandling := context.WithCancel(context.WithoutCancel(ctx))
	defer stopHandling()
	stopping := make(chan struct{})
	api, leases := g.newAPI(model, data, stopping)
	if err := data.gpuLoad.Follow(handling, g.Conn); err != nil {
		return err
	}
	handler, err := api.Handler(handling)
	if err != nil {
		return err
	}
	client, err := api.Client(handling)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.Handle("/console/",
		(&console.Console{API: client, Passes: data.passes, Logger: g.Logger, Demo: g.Demo}).Handler())
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	ready := &readiness{Gateway: g, nodes: model.Nodes}
	if err := ready.follow(handling); err != nil {
		return err
	}
	mux.Handle("GET /readyz", ready)
	server := transport.NewServer(transport.DefaultLimits(), api, mux, g.TLS)

	group.Go(func() error { return model.Run(handling, clock.System, g.Logger) })
	go g.reportPosition(handling, model.Cursor)
	if g.Headroom != nil {
		group.Go(func() error {
			g.Headroom.Watch(ctx, g.Logger)
			return nil
		})
	}
	group.Go(func() error {
		data.environments.KeepSwept(ctx, model.Environments, g.Logger)
		return nil
	})
	group.Go(func() error {
		if g.catchUp(ctx, model.Cursor) {
			server.Serve(listener)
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
		server.Shutdown(finishing)
		return nil
	})
	return group.Wait()
}

// catchUp keeps callers, who may have another gateway to go to, from one that is far behind.
func (g *Gateway) catchUp(ctx context.Context, cursor *view.Cursor) bool {
	delays := &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, cursor.Sync(ctx) },
		backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
	if err != nil {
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
