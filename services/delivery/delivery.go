// Package delivery sends charges to Stripe, events to webhooks, and email notifications to users. It writes to the
// event log as a separate service, so no other service ever waits for a destination.
package delivery

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/courier"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/vault"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// A Pace is how patient deliveries are.
type Pace = courier.Pace

// Secrets stores destinations' addresses and secrets.
type Secrets = vault.Store

// UsualPace tries a delivery for about an hour.
var UsualPace = Pace{
	Timeout: 20 * time.Second, Retries: 14, FirstWait: time.Second, LongestWait: 10 * time.Minute,
	Jitter: 0.2, Gather: 5 * time.Second,
}

// Deliveries is the service.
type Deliveries struct {
	Secrets     Secrets
	Log         port.Log
	Bus         port.Bus
	Clock       port.Clock
	Leases      *lease.Registry
	Snapshots   *snapshot.Store
	TrustedTime *clock.Source
	Guard       *integrity.Guard
	Health      *health.Part
	Logger      *slog.Logger
	Pace        Pace
	// HTTP reaches the destinations.
	HTTP http.RoundTripper
}

// OpenSecrets returns those in NATS. It makes their bucket, with that many replicas, if there is none.
func OpenSecrets(ctx context.Context, conn *nats.Conn, replicas int) (Secrets, error) {
	return vault.OpenBucket(ctx, conn, replicas)
}

// Run serves until the context ends or the log cannot be folded. Only the leader sends anything.
func (d *Deliveries) Run(ctx context.Context) error {
	secrets := vault.New(d.Secrets)
	return (&shell.Shell{
		Name: bus.Delivery, Log: d.Log, Bus: d.Bus, Clock: d.Clock, Leases: d.Leases,
		Snapshots: d.Snapshots, TrustedTime: d.TrustedTime, Guard: d.Guard, Health: d.Health, Logger: d.Logger,
		New: func() shell.Service { return &service{State: NewState(), log: d.Log, vault: secrets} },
		Companion: func(ctx context.Context) error {
			return d.newDispatcher(ctx, secrets).run(ctx)
		},
	}).Run(ctx)
}
