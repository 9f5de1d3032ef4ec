// Package serve connects Ebb's services to NATS and ClickHouse, and runs one service as a separate process.
package serve

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/monitor"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// Options are the flags of ebb serve.
type Options struct {
	Service    bus.Service
	NATS       NATS
	ClickHouse string // a DSN
	Lease      time.Duration
	Monitor    string // an address; empty for none
	API        API    // of the gateway alone
	Logger     *slog.Logger
}

// Run runs one service until the context ends or it cannot go on. It waits for NATS to be there.
func Run(ctx context.Context, o Options) error {
	if err := run(ctx, o); ctx.Err() == nil {
		return WithRecoveryAdvice(err, "--nats URL --clickhouse DSN", "--nats URL_OF_AN_EMPTY_ACCOUNT")
	}
	return nil
}

func run(ctx context.Context, o Options) error {
	h := &Host{Health: &health.Board{}, Logger: o.Logger}
	connection, start := h.Health.Add("nats"), h.Health.Add("start-up")
	stopMonitor, err := monitor.Process{
		Name: "ebb-" + string(o.Service), Address: o.Monitor, Health: h.Health, Logger: o.Logger,
	}.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	if UsesLedger(o.Service) {
		options, err := ParseDSN(o.ClickHouse)
		if err != nil {
			return err
		}
		if h.Warehouse, err = warehouse.Open(options); err != nil {
			return err
		}
		defer h.Warehouse.Close()
	}
	if err := retryStartup(ctx, o.Logger, unreachable, func() (err error) {
		h.Conn, err = o.NATS.Connect("ebb "+string(o.Service), connection, o.Logger)
		return err
	}); err != nil {
		return err
	}
	defer h.Conn.Close()
	h.Replicas = o.NATS.ReplicasOn(h.Conn)
	open := func() error { return h.OpenShared(ctx, o.Lease) }
	if err := retryStartup(ctx, o.Logger, events.Transient, open); err != nil {
		return err
	}
	defer h.WatchLog()()

	defer h.Guard.Flush(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	h.KeepSnapshots(ctx, group)
	group.Go(func() error {
		checks := LogChecks{ReadAll: o.Service == bus.Placement || o.Service == bus.Gateway, AskLedger: true}
		if err := h.GuardLog(ctx, group, checks); err != nil {
			return err
		}
		if err := h.KeepTime(ctx, group); err != nil {
			return err
		}
		if o.Service == bus.Gateway {
			h.startGateway(ctx, group, o.API, start)
		} else {
			h.Start(ctx, group, o.Service)
			h.Health.Remove(start)
		}
		return nil
	})
	return group.Wait()
}

// OpenShared opens the log and the leases on servers that other processes may use too. The stores get
// the log's marks, as NATS itself does.
func (h *Host) OpenShared(ctx context.Context, duration time.Duration, markStores ...integrity.MarkStore) error {
	shared, err := integrity.NewBucket(h.Conn, h.Replicas)
	if err != nil {
		return err
	}
	markStores = append(markStores, shared)
	if h.Log, err = integrity.OpenLog(ctx, h.Conn, h.Replicas, markStores); err != nil {
		return err
	}
	h.Guard = integrity.NewGuard(h.Log, h.Conn.ConnectedClusterName() != "", nil, markStores...)
	leases, err := natsadapter.OpenLeases(ctx, h.Conn, h.Replicas)
	if err != nil {
		return err
	}
	h.Leases = lease.NewRegistry(leases, clock.System, lease.ProcessName(), duration)
	return nil
}
