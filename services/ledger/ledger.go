// Package ledger is the service that copies the event log into ClickHouse. It uses positions in the log to copy each
// commit exactly once. The ledger is a cache: if you drop its database, it is rebuilt with the same contents.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

var errEmptied = errors.New("it has been emptied")

// Service keeps the ledger up with the log.
type Service struct {
	Log       *events.Log
	Bus       port.Bus
	Clock     port.Clock
	Warehouse *warehouse.Warehouse
	// Leases is nil if no other process can write the ledger.
	Leases *lease.Registry
	// Guard stops the cluster if the ledger has commits that the log lacks.
	Guard  *integrity.Guard
	Health *health.Part
	Logger *slog.Logger

	writing sync.Mutex // so that the ledger is emptied only between batches
}

// Run works, whenever it has the lease, until the context ends. The lease only saves work: what a
// replaced leader writes late is what its successor has written, and counts once.
func (s *Service) Run(ctx context.Context) {
	defer s.Health.Set(health.Stopping)
	for ctx.Err() == nil {
		s.Health.Set(health.Standby)
		held, err := s.Leases.Acquire(ctx, string(bus.Ledger))
		if err != nil {
			return
		}
		leading, stepDown := context.WithCancel(ctx)
		go func() {
			select {
			case <-held.Lost():
				stepDown()
			case <-leading.Done():
			}
		}()
		s.lead(leading)
		stepDown()
		held.Release()
	}
}

// lead writes the ledger. While ClickHouse cannot be written it says so once, keeps trying, and
// catches up afterwards. It never stops the cluster.
func (s *Service) lead(ctx context.Context) {
	// The batches are large already, and the watermark must not be acknowledged early.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"async_insert": 0}))
	defer s.Health.Unfollow()
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { s.serve(ctx) })
	c := &copier{ledger: s}
	follower := follow.Follower{
		Log: s.Log, Clock: s.Clock, Resume: c.resume, Step: c.copyBatch, Failed: c.report, RetryAlways: true,
	}
	_ = follower.Run(ctx) // it retries every failure
}

func (s *Service) prepare(ctx context.Context) (events.Position, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := migrate(ctx, s.Warehouse); err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	return s.resume(ctx)
}

// extend writes a batch, which may be empty, if the ledger still holds what was written before it.
func (s *Service) extend(ctx context.Context, written events.Position, b *batch) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	switch mark, err := s.Warehouse.Watermark(ctx); {
	case err != nil:
		return err
	case mark.Position < written:
		return errEmptied
	case b.through.Position == 0:
		return nil
	}
	return b.write(ctx, s.Warehouse)
}

// resume returns the watermark, once it has made sure that this log is the one that it refers to.
func (s *Service) resume(ctx context.Context) (events.Position, error) {
	mark, err := s.Warehouse.Watermark(ctx)
	if err != nil || mark.Position == 0 {
		return 0, err
	}
	if err := CheckLog(ctx, s.Log, s.Warehouse, s.Guard); !errors.Is(err, ErrSuperseded) {
		return mark.Position, err
	}
	suffix := s.Log.RestoredAt().Format("_before_20060102_150405")
	s.Logger.Warn(
		"the ledger is from before the log was restored or repaired, so its tables are set aside and made anew",
		"suffix", suffix)
	return 0, s.replaceTables(ctx, func(table string) string {
		return "RENAME TABLE IF EXISTS " + table + " TO " + table + suffix
	})
}

// ErrSuperseded means that the ledger differs from the log because an operator has since restored or repaired that.
var ErrSuperseded = errors.New("the ledger is from before the log was restored")

// CheckLog returns a DamageError if the ledger has a commit that the log lacks.
func CheckLog(ctx context.Context, log *events.Log, w *warehouse.Warehouse, guard *integrity.Guard) error {
	const witness = "the ledger"
	mark, err := w.Watermark(ctx)
	if err == nil {
		err = log.Holds(ctx, mark, witness)
	}
	if !integrity.IsDamage(err) {
		return err
	}
	switch latest, failure := w.Latest(ctx); {
	case failure != nil:
		return failure
	case !log.RestoredAt().IsZero() && latest.Before(log.RestoredAt()):
		return ErrSuperseded
	case guard == nil:
		return err
	}
	return guard.Verify(ctx, mark, witness)
}
