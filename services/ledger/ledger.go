// Package ledger is the service that copies the log into ClickHouse, exactly once by position.
// The ledger is a cache: drop its database and it is rebuilt, equal.
package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/retry"
	"github.com/ebb-scheduler/ebb/services/internal/shell"
	"github.com/ebb-scheduler/ebb/services/internal/warehouse"
)

const (
	// ClickHouse wants few, large inserts, so a batch gathers commits for a while.
	linger       = 200 * time.Millisecond
	maxBatchSize = 16 << 20
)

var errOtherLog = errors.New("the ledger was built from another log; drop its database, or name another")

// Service keeps the ledger up with the log.
type Service struct {
	Log       *events.Log
	Warehouse *warehouse.Warehouse
	Logger    *slog.Logger

	failure string // the last that was reported
}

// Run works until the context ends. While ClickHouse cannot be written it says so once, keeps
// trying, and catches up afterwards. It never stops the cluster.
func (s *Service) Run(ctx context.Context) {
	// The batches are large already, and the watermark must not be acknowledged early.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"async_insert": 0}))
	var backoff retry.Backoff
	for {
		err := warehouse.Plainly(s.follow(ctx))
		if ctx.Err() != nil {
			return
		}
		if err.Error() != s.failure {
			s.failure = err.Error()
			s.Logger.Warn("the ledger is not being written; jobs run meanwhile, and it will catch up", "error", err)
		}
		backoff.Wait(ctx)
	}
}

func (s *Service) follow(ctx context.Context) error {
	if err := migrate(ctx, s.Warehouse); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	from, err := s.resume(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	feed := shell.Feed(ctx, s.Log, from)
	for {
		b, err := gather(ctx, feed)
		if err != nil {
			return err
		}
		if err := b.write(ctx, s.Warehouse); err != nil {
			return err
		}
		if s.failure != "" {
			s.failure = ""
			s.Logger.Info("the ledger is being written again")
		}
	}
}

// resume returns the watermark, once it has made sure that this log is the one that it refers to.
func (s *Service) resume(ctx context.Context) (events.Position, error) {
	mark, err := s.Warehouse.Watermark(ctx)
	if err != nil || mark.Position == 0 {
		return 0, err
	}
	head, err := s.Log.Head(ctx)
	if err != nil {
		return 0, err
	}
	if mark.Position > head {
		return 0, errOtherLog
	}
	entry, err := s.Log.Get(ctx, mark.Position)
	if err == nil && !bytes.Equal(entry.Hash, mark.Hash) {
		err = errOtherLog
	}
	return mark.Position, err
}

func gather(ctx context.Context, feed <-chan shell.Delivery) (*batch, error) {
	b := &batch{}
	var full <-chan time.Time // nil until there is something to write
	for b.size < maxBatchSize {
		select {
		case d := <-feed:
			if err := b.add(d); err != nil {
				return nil, err
			}
			if full == nil {
				full = time.After(linger)
			}
		case <-full:
			return b, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return b, nil
}
