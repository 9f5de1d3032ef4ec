// Package ledger is the service that copies the log into ClickHouse, exactly once by position.
// The ledger is a cache: drop its database and it is rebuilt, equal.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

const (
	// ClickHouse wants few, large inserts, so a batch gathers commits for a while.
	linger       = 200 * time.Millisecond
	maxBatchSize = 16 << 20
	// While the log is quiet, the ledger is looked at this often, in case it has been dropped.
	inspectEvery = 2 * time.Second
)

var errEmptied = errors.New("it has been emptied")

// Service keeps the ledger up with the log.
type Service struct {
	Conn      *nats.Conn
	Log       *events.Log
	Warehouse *warehouse.Warehouse
	// Leases is nil if no other process can write the ledger.
	Leases *lease.Registry
	// Guard stops the cluster if the ledger has commits that the log lacks.
	Guard  *integrity.Guard
	Health *health.Part
	Logger *slog.Logger

	writing sync.Mutex // so that the ledger is emptied only between batches
	failure string     // the last that was reported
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
	var backoff retry.Backoff
	for {
		err := warehouse.Plainly(s.follow(ctx))
		if ctx.Err() != nil {
			return
		}
		if s.Health.Set(health.Cut); err.Error() != s.failure {
			s.failure = err.Error()
			s.Logger.Warn("the ledger is not being written; jobs run meanwhile, and it will catch up", "error", err)
		}
		backoff.Wait(ctx)
	}
}

func (s *Service) follow(ctx context.Context) error {
	written, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.Health.Set(health.Leader)
	feed := shell.Feed(ctx, s.Log, written)
	for {
		s.Health.Reach(uint64(written))
		b, err := gather(ctx, feed)
		if err != nil {
			return err
		}
		if err := s.extend(ctx, written, b); err != nil {
			return err
		}
		written = max(written, b.through.Position)
		if s.failure != "" {
			s.failure = ""
			s.Logger.Info("the ledger is being written again")
		}
	}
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
	s.Logger.Warn("the ledger is from before the log was restored or repaired, so its tables are set aside and made anew", "suffix", suffix)
	return 0, s.replaceTables(ctx, func(table string) string { return "RENAME TABLE IF EXISTS " + table + " TO " + table + suffix })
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

func gather(ctx context.Context, feed <-chan shell.Delivery) (*batch, error) {
	b := &batch{}
	full := time.After(inspectEvery)
	for b.size < maxBatchSize {
		select {
		case d := <-feed:
			if b.through.Position == 0 {
				full = time.After(linger)
			}
			if err := b.add(d); err != nil {
				return nil, err
			}
		case <-full:
			return b, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return b, nil
}
