package serve

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/preemptioncost"
	"github.com/ebb-scheduler/ebb/services/quotaallocator"
)

// Ledger is all that the services which write the log ask of the ledger.
type Ledger interface {
	demandestimator.Ledger
	quotaallocator.Ledger
	preemptioncost.Ledger
}

// Writers starts the services that write the log. It knows neither NATS nor ClickHouse, so the fault
// simulation runs the same wiring as a live cluster.
type Writers struct {
	Log         port.Log
	Bus         port.Bus
	Clock       port.Clock
	Leases      *lease.Registry
	Snapshots   *snapshot.Store
	TrustedTime *clock.Source
	Guard       *integrity.Guard
	Health      *health.Board
	Logger      *slog.Logger

	Ledger Ledger
	Train  demandestimator.Runner

	HTTP         http.RoundTripper
	DeliveryPace delivery.Pace
	OpenSecrets  func(context.Context) (delivery.Secrets, error)
}

// KeepTime compares this machine's clock with that of NATS, which must be done before any service
// starts. It then watches both in the group until the context ends.
func (w Writers) KeepTime(
	ctx context.Context, group *errgroup.Group, serverTime func(context.Context) (time.Time, error),
) error {
	compare := func() error { return w.TrustedTime.Compare(ctx, serverTime, w.Logger) }
	if err := retryStartup(ctx, w.Logger, events.Transient, compare); err != nil {
		return err
	}
	group.Go(func() error {
		w.TrustedTime.Watch(ctx, serverTime, w.Logger)
		return nil
	})
	return nil
}

// Start runs a service in the group until the context ends. Deliveries run with billing.
func (w Writers) Start(ctx context.Context, group *errgroup.Group, name bus.Service) {
	s := &shell.Shell{
		Name: name, New: w.core(name), Log: w.Log, Bus: w.Bus, Clock: w.Clock, Leases: w.Leases,
		Snapshots: w.Snapshots, TrustedTime: w.TrustedTime, Guard: w.Guard, Health: w.Health.Add(string(name)),
		Logger: w.Logger,
	}
	group.Go(func() error { return s.Run(ctx) })
	if name != bus.Billing {
		return
	}
	deliveries := &delivery.Deliveries{
		Log: w.Log, Bus: w.Bus, Clock: w.Clock, Leases: w.Leases, Snapshots: w.Snapshots, TrustedTime: w.TrustedTime,
		Guard: w.Guard, Health: w.Health.Add(string(bus.Delivery)), Logger: w.Logger, Pace: w.DeliveryPace,
		HTTP: w.HTTP,
	}
	group.Go(func() error {
		return retryStartup(ctx, w.Logger, events.Transient, func() (err error) {
			if deliveries.Secrets, err = w.OpenSecrets(ctx); err != nil {
				return err
			}
			return deliveries.Run(ctx)
		})
	})
}

func (w Writers) core(name bus.Service) func() shell.Service {
	return map[bus.Service]func() shell.Service{
		bus.Placement:       func() shell.Service { return placement.New() },
		bus.DemandEstimator: func() shell.Service { return demandestimator.New(w.Ledger, w.Train) },
		bus.QuotaAllocator:  func() shell.Service { return quotaallocator.New(w.Ledger) },
		bus.PreemptionCost:  func() shell.Service { return preemptioncost.New(w.Ledger) },
		bus.Billing:         func() shell.Service { return billing.New() },
		bus.Gateway:         func() shell.Service { return &gateway.Registrar{} },
	}[name]
}
