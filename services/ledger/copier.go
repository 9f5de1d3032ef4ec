package ledger

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/follow"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
)

const (
	// ClickHouse wants few, large inserts, so a batch gathers commits for a while.
	linger       = 200 * time.Millisecond
	maxBatchSize = 16 << 20
	// While the log is quiet, the ledger is looked at this often, in case it has been dropped.
	inspectEvery = 2 * time.Second
)

// A copier writes the log's commits to the ledger in batches, for as long as this process leads.
type copier struct {
	ledger  *Service
	written events.Position
	failure string // the last that was reported
}

func (c *copier) resume(ctx context.Context) (_ events.Position, err error) {
	c.written, err = c.ledger.prepare(ctx)
	if err == nil {
		c.ledger.Health.Set(health.Leader)
	}
	return c.written, err
}

func (c *copier) copyBatch(ctx context.Context, feed follow.Feed) error {
	c.ledger.Health.Reach(uint64(c.written))
	b, err := c.gather(ctx, feed)
	if err != nil {
		return err
	}
	if err := c.ledger.extend(ctx, c.written, b); err != nil {
		return err
	}
	c.written = max(c.written, b.through.Position)
	if c.failure != "" {
		c.failure = ""
		c.ledger.Logger.Info("the ledger is being written again")
	}
	return nil
}

func (c *copier) gather(ctx context.Context, feed follow.Feed) (*batch, error) {
	b := &batch{}
	full := c.ledger.Clock.After(inspectEvery)
	for b.size < maxBatchSize {
		select {
		case record := <-feed:
			if b.through.Position == 0 {
				full = c.ledger.Clock.After(linger)
			}
			if err := b.add(record); err != nil {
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

// report logs a failure once, however often it repeats.
func (c *copier) report(err error) {
	c.ledger.Health.Set(health.Cut)
	err = warehouse.Plainly(err)
	if err.Error() != c.failure {
		c.failure = err.Error()
		c.ledger.Logger.Warn("the ledger is not being written; jobs run meanwhile, and it will catch up", "error", err)
	}
}
