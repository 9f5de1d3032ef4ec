package serve

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/snapshots"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/ledger"
)

// Services are those that a cluster needs. Deliveries run with billing.
var Services = []bus.Service{
	bus.Gateway, bus.Placement, bus.DemandEstimator, bus.QuotaAllocator, bus.PreemptionCost, bus.Billing, bus.Ledger,
}

// UsesLedger reports whether a service needs ClickHouse.
func UsesLedger(service bus.Service) bool { return service != bus.Placement && service != bus.Billing }

// A Host is what the services in one process share.
type Host struct {
	Conn *nats.Conn
	Log  *events.Log
	// Leases is nil if no other process can reach the log.
	Leases *lease.Registry
	// Snapshots is nil until KeepSnapshots.
	Snapshots *snapshot.Store
	// Guard is set together with Log.
	Guard *integrity.Guard
	// TrustedTime is nil until KeepTime.
	TrustedTime *clock.Source
	Replicas    int
	DiskSpace   *diskspace.Gauge
	Warehouse   *warehouse.Warehouse
	Health      *health.Board
	Logger      *slog.Logger
}

// ParseDSN reads the value of --clickhouse.
func ParseDSN(dsn string) (clickhouse.Options, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil { // it may quote the password
		return clickhouse.Options{}, refusal.Invalid.Errorf(
			"--clickhouse is not a DSN, expected one such as clickhouse://user:password@host:9000/ebb")
	}
	return *options, nil
}

// KeepSnapshots has the services that start after it begin from snapshots, and takes theirs in the
// group until the context ends.
func (h *Host) KeepSnapshots(ctx context.Context, group *errgroup.Group) {
	bucket := snapshots.Bucket{Conn: h.Conn, Replicas: h.Replicas, DiskSpace: h.DiskSpace}
	h.Snapshots = snapshot.NewStore(bucket, natsadapter.Log(h.Log), clock.System, snapshot.UsualPace, h.Logger)
	group.Go(func() error {
		h.Snapshots.Run(ctx)
		return nil
	})
}

// KeepTime compares this machine's clock with that of NATS before any service reads it, and then
// watches both in the group until the context ends.
func (h *Host) KeepTime(ctx context.Context, group *errgroup.Group) error {
	h.TrustedTime = clock.NewSource(clock.System)
	return Writers{TrustedTime: h.TrustedTime, Logger: h.Logger}.KeepTime(ctx, group, h.Log.ServerTime)
}

// Start runs a service in the group until the context ends. Of the gateway, that is the part that
// writes the log; the rest is APIGateway.
func (h *Host) Start(ctx context.Context, group *errgroup.Group, name bus.Service) {
	log, commands := natsadapter.Log(h.Log), natsadapter.Bus(h.Conn)
	if name == bus.Ledger {
		copier := &ledger.Service{
			Log: h.Log, Bus: commands, Clock: clock.System, Warehouse: h.Warehouse, Leases: h.Leases,
			Guard: h.Guard, Health: h.Health.Add(string(name)), Logger: h.Logger,
		}
		group.Go(func() error {
			copier.Run(ctx)
			return nil
		})
		return
	}
	Writers{
		Log: log, Bus: commands, Clock: clock.System, Leases: h.Leases, Snapshots: h.Snapshots,
		TrustedTime: h.TrustedTime, Guard: h.Guard, Health: h.Health, Logger: h.Logger,
		Ledger: h.Warehouse, Train: demandestimator.InBackground,
		HTTP: http.DefaultTransport, DeliveryPace: delivery.UsualPace,
		OpenSecrets: func(ctx context.Context) (delivery.Secrets, error) {
			return delivery.OpenSecrets(ctx, h.Conn, h.Replicas)
		},
	}.Start(ctx, group, name)
}

// APIGateway returns the part of the gateway that serves the API, which every process of it does at once.
func (h *Host) APIGateway() *gateway.Gateway {
	return &gateway.Gateway{
		Conn: h.Conn, Log: h.Log, Snapshots: h.Snapshots, Ledger: h.Warehouse, Headroom: h.DiskSpace, Guard: h.Guard,
		Health: h.Health.Add("api"), Logger: h.Logger, Replicas: h.Replicas, RecentJobs: gateway.RecentJobs,
	}
}
