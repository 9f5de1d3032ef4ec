package up

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/ledger"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

func (c *cluster) connect() (disconnect func(), err error) {
	if c.NATS.URL != "" {
		if c.host.Conn, err = c.NATS.Connect("ebb up", c.host.Health.Add("nats"), c.Logger); err != nil {
			return nil, err
		}
		c.host.Replicas = c.NATS.ReplicasOn(c.host.Conn)
		c.host.DiskSpace = &diskspace.Gauge{
			Probe: diskspace.OfAccount(c.host.Conn, c.host.Replicas), Reserve: c.Reserve,
		}
		return c.host.Conn.Close, nil
	}
	if c.embedded, err = localnats.Start(filepath.Join(c.DataDir, natsDir), c.Logger); err != nil {
		return nil, err
	}
	c.host.Conn, c.host.Replicas = c.embedded.Conn, 1
	c.host.DiskSpace = &diskspace.Gauge{Probe: c.embedded.Room, Reserve: c.Reserve}
	return c.embedded.Stop, nil
}

// openLog takes no leases on the embedded server, which the data directory's lock keeps to one process.
func (c *cluster) openLog(ctx context.Context) error {
	if c.NATS.URL != "" {
		return c.host.OpenShared(ctx, lease.Usual, c.mark)
	}
	js, err := jetstream.New(c.host.Conn)
	if err != nil {
		return err
	}
	if c.host.Log, err = events.Create(ctx, c.host.Conn, c.host.Replicas); err != nil {
		return err
	}
	c.host.Guard = integrity.NewGuard(c.host.Log, false, streamsBehind(js), c.mark)
	return nil
}

// openLedger returns at once, with a function that waits for the server. The engine may take long to fetch.
func (c *cluster) openLedger(ctx context.Context) (awaitServer func(context.Context), err error) {
	var options clickhouse.Options
	awaitServer = func(context.Context) {}
	if c.ClickHouse == "" {
		embedded := c.newEngine()
		options, awaitServer = embedded.Options(), embedded.Await
		c.group.Go(func() error {
			embedded.Run(ctx)
			return nil
		})
	} else if options, err = serve.ParseDSN(c.ClickHouse); err != nil {
		return nil, err
	}
	c.host.Warehouse, err = warehouse.Open(options)
	return awaitServer, err
}

func (c *cluster) newEngine() *engine.Engine {
	dir := filepath.Join(c.DataDir, ledgerDir)
	embedded := engine.New(dir, c.Logger)
	embedded.Inspect = func(ctx context.Context, options clickhouse.Options) error {
		w, err := warehouse.Open(options)
		if err != nil {
			return err
		}
		defer w.Close()
		return ledger.Inspect(ctx, w, filepath.Join(dir, "schema.sum"))
	}
	return embedded
}

// engineTimeout is how long a start waits for the embedded ledger, if only that can say how long the log must be.
const engineTimeout = 20 * time.Second

// startLedger holds the log to all the evidence, the ledger's included, and then has the ledger follow it.
func (c *cluster) startLedger(ctx, servicesCtx context.Context) error {
	mark, _ := c.mark.Load(ctx) // a file's is in memory
	_, missing := os.Stat(filepath.Join(c.DataDir, ledgerDir))
	awaitServer, err := c.openLedger(servicesCtx)
	if err != nil {
		return err
	}
	checks := serve.LogChecks{ReadAll: c.embedded == nil}
	if mark.Position == 0 && (missing == nil || c.ClickHouse != "") {
		waiting, cancel := context.WithTimeout(ctx, engineTimeout)
		defer cancel()
		awaitServer(waiting)
		checks.AskLedger = true
	}
	if err := c.host.GuardLog(ctx, c.group, checks); err != nil {
		return err
	}
	c.group.Go(func() error {
		awaitServer(servicesCtx)
		c.host.Start(servicesCtx, c.group, bus.Ledger)
		return nil
	})
	return nil
}
