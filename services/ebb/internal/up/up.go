// Package up runs a whole cluster in one process: every service, and an agent for this machine. It also runs NATS and
// ClickHouse, unless it is given external servers.
package up

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/certs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/monitor"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// Options are the flags of ebb up.
type Options struct {
	DataDir string
	Listen  string
	TLS     *certs.Keeper // nil for none
	Config  []byte        // a cluster.yaml to apply, or nil
	// Node is nil if this machine is not to be one. Its Dir and Logger are set here.
	Node       *agent.Options
	NATS       serve.NATS // without a URL for the embedded server
	ClickHouse string     // a DSN; empty for the embedded engine
	Monitor    string     // an address; empty for none
	Reserve    unit.Bytes // of the log's store
	RecentJobs int
	Tokens     serve.FirstTokens
	// Demo runs a made-up cluster in place of a Node and a Config.
	Demo   bool
	Logger *slog.Logger
	// Ready is called once jobs can run or, without a Node, once nodes can join.
	Ready func(client.Local)
	// SignOnSecret is empty unless the identity provider requires a client secret.
	SignOnSecret string
}

type cluster struct {
	Options
	group    *errgroup.Group
	host     serve.Host
	embedded *localnats.Server // nil if NATS is elsewhere
	mark     *integrity.File
}

func newCluster(o Options) *cluster {
	return &cluster{Options: o, host: serve.Host{Health: &health.Board{}, Logger: o.Logger}}
}

// Run runs the cluster until the context ends or a part of it fails.
func Run(ctx context.Context, o Options) (err error) {
	if o.DataDir, err = filepath.Abs(o.DataDir); err != nil {
		return err
	}
	if err := checkDemoDirectory(o); err != nil {
		return err
	}
	lock, err := lockDataDir(o.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	for first := true; ; first = false {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		if first && o.Demo {
			if err := seedDemo(ctx, o); err != nil {
				return errors.Join(err, listener.Close())
			}
		}
		if err := run(ctx, o, listener); !errors.Is(err, localnats.ErrRoomAgain) {
			return o.withRecoveryAdvice(err)
		}
		o.Logger.Warn("the disk has room again, so the cluster starts afresh from its log")
		o.Listen, o.Config = listener.Addr().String(), nil
	}
}

func (o Options) withRecoveryAdvice(err error) error {
	repair, restore := "--data-dir "+o.DataDir, "--data-dir NEW_DIR"
	if o.NATS.URL != "" {
		repair, restore = repair+" --nats URL", "--nats URL_OF_AN_EMPTY_ACCOUNT"
	}
	if o.ClickHouse != "" {
		repair += " --clickhouse DSN"
	}
	return serve.WithRecoveryAdvice(err, repair, restore)
}

func run(ctx context.Context, o Options, listener net.Listener) error {
	defer listener.Close()
	c := newCluster(o)
	starting := c.host.Health.Add("start-up")
	stopMonitor, err := monitor.Process{
		Name: "ebb", Address: o.Monitor, Health: c.host.Health, Logger: o.Logger,
	}.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	c.Ready = func(local client.Local) {
		c.host.Health.Remove(starting)
		o.Ready(local)
	}
	if o.NATS.URL == "" {
		if err := prepareStore(o.DataDir, o.Logger); err != nil {
			return err
		}
	}
	disconnect, err := c.connect()
	if err != nil {
		return err
	}
	defer disconnect()
	if c.mark, err = integrity.OpenFile(filepath.Join(o.DataDir, markFile)); err != nil {
		return err
	}
	defer c.mark.Close() //nolint:errcheck // the guard has synced it, and reported any failure
	if err := c.openLog(ctx); err != nil {
		return err
	}
	defer c.host.Guard.Flush(context.WithoutCancel(ctx))
	defer c.host.WatchLog()()
	var node *agent.Agent
	if o.Node != nil { // only now, so that a log that is refused leaves nothing in the way of its restore
		c.Node = new(*o.Node)
		c.Node.Health = new(health.Board).Add("agent")
		if node, err = c.openNode(listener); err != nil {
			return err
		}
		defer node.Close()
	}

	group, running := errgroup.WithContext(ctx)
	c.group = group
	if err := c.host.KeepTime(running, group); err != nil {
		return err
	}
	if !o.Demo { // which never starts again
		c.host.KeepSnapshots(running, group)
	}
	group.Go(func() error { return c.start(running, listener, node) })
	if c.embedded != nil {
		group.Go(func() error { return c.embedded.Watch(running) })
	}
	err = group.Wait()
	if c.host.Warehouse != nil {
		defer c.host.Warehouse.Close()
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func lockDataDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another ebb up is using %s; stop it, or choose another with --data-dir", dir)
	}
	return lock, err
}

// start brings the parts up in order: the config is in force before the first request is taken.
// They stop the other way round, so that the gateway's last calls are answered.
func (c *cluster) start(ctx context.Context, listener net.Listener, node *agent.Agent) error {
	servicesCtx, stopServices := context.WithCancel(context.WithoutCancel(ctx))
	front, local, err := c.prepare(ctx, servicesCtx, listener)
	if err != nil {
		stopServices()
		return err
	}
	var started atomic.Bool
	front.Started, front.ReadyWithoutNodes = started.Load, node == nil
	attending, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	c.group.Go(func() error {
		defer stopNode()
		defer c.awaitHangUp()
		defer stopServices()
		return front.Serve(ctx, listener)
	})
	// The API does not wait for the node, which after a restore may have a lease to sit out.
	announce := local.Announce
	if c.Demo {
		announce = local.AnnounceIfAlone
	}
	if err := announce(); err != nil {
		c.Logger.Warn("other commands will need EBB_SERVER and EBB_TOKEN", "error", err)
	}
	heard := sync.OnceFunc(func() {
		c.Ready(local)
		started.Store(true)
	})
	if node != nil {
		return c.serveNode(attending, node, local, heard)
	}
	if err := c.host.AwaitPlacement(ctx); err != nil {
		return err
	}
	if c.Demo {
		return c.serveDemo(ctx, local, heard)
	}
	heard()
	return nil
}

// awaitHangUp lets this machine's agent take in the gateway's last message, which is its maintenance lease.
func (c *cluster) awaitHangUp() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for c.Node != nil && c.Node.Health.State() == health.Serving && ctx.Err() == nil {
		retry.Sleep(ctx, 10*time.Millisecond)
	}
}

// prepare starts the services behind the gateway, and returns the gateway.
func (c *cluster) prepare(
	ctx, servicesCtx context.Context, listener net.Listener,
) (_ *gateway.Gateway, local client.Local, err error) {
	if err := c.startLedger(ctx, servicesCtx); err != nil {
		return nil, local, err
	}
	for _, service := range serve.Services {
		if service != bus.Ledger {
			c.host.Start(servicesCtx, c.group, service)
		}
	}
	front := c.host.APIGateway()
	front.RecentJobs, front.Demo, front.SignOnSecret = c.RecentJobs, c.Demo, c.SignOnSecret
	if front.TLS, local, err = c.secure(ctx, listener); err != nil {
		return nil, local, err
	}
	_, err = c.token(ctx, local.TokenFile, serve.Admin, event.RoleAdmin)
	if err == nil {
		err = c.host.GrantFirst(ctx, c.Tokens)
	}
	if err == nil && c.Config != nil {
		err = c.applyConfig(ctx)
	}
	return front, local, err
}

// applyConfig passes over a file that it has applied before, so that a restart undoes no ebb apply.
func (c *cluster) applyConfig(ctx context.Context) error {
	path := filepath.Join(c.DataDir, "config.sum")
	sum := fmt.Appendf(nil, "%x %s\n", sha256.Sum256(c.Config), c.host.Log.RestoredAt().Format(time.RFC3339Nano))
	if applied, _ := os.ReadFile(path); bytes.Equal(applied, sum) { // without the file, the config is applied
		c.Logger.Info("--config has not changed since it was last applied, so the config in force stays")
		return nil
	}
	if err := c.host.ApplyConfig(ctx, &ebbv1.ApplyConfigRequest{
		Document: string(c.Config), Reason: "ebb up --config",
	}); err != nil {
		return err
	}
	return atomicfile.Write(path, sum)
}
