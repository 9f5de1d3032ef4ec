// Package delivery sends charges to Stripe, and charges, invoices and job events to webhooks.
// It is a writer of its own in the log, so nothing else ever waits for a destination.
package delivery

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/courier"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/vault"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// UsualPace tries a delivery for about an hour.
var UsualPace = courier.Pace{
	Timeout: 20 * time.Second, Retries: 14, FirstWait: time.Second, LongestWait: 10 * time.Minute,
	Gather: 5 * time.Second, Now: time.Now,
}

// Deliveries is the service.
type Deliveries struct {
	// Conn is for the bucket of secrets.
	Conn      *nats.Conn
	Log       port.Log
	Bus       port.Bus
	Clock     port.Clock
	Leases    *lease.Registry
	Snapshots *snapshot.Store
	Health    *health.Part
	Logger    *slog.Logger
	// Replicas is for the bucket of secrets, if that has to be made.
	Replicas int
	Pace     courier.Pace
}

// CreateStream makes the bucket of destinations' secrets, for a backup to be restored into.
func CreateStream(ctx context.Context, conn *nats.Conn, replicas int) error {
	_, err := vault.Open(ctx, conn, replicas)
	return err
}

// Run serves until the context ends or the log cannot be folded. Only the leader sends anything.
func (d *Deliveries) Run(ctx context.Context) error {
	secrets, err := vault.Open(ctx, d.Conn, d.Replicas)
	if err != nil {
		return err
	}
	return (&shell.Shell{
		Name: bus.Delivery, Log: d.Log, Bus: d.Bus, Clock: d.Clock, Leases: d.Leases,
		Snapshots: d.Snapshots, Health: d.Health, Logger: d.Logger,
		New: func() shell.Service { return &service{State: NewState(), log: d.Log, vault: secrets} },
		Companion: func(ctx context.Context) error {
			return d.newDispatcher(ctx, secrets).run(ctx)
		},
	}).Run(ctx)
}
