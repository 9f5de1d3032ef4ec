package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
	"github.com/ebb-scheduler/ebb/services/ledger"
)

const (
	// A log that takes longer than this to read through is served while the rest is read.
	readTimeout = 5 * time.Second
	// ledgerTimeout is how long a start waits for a ClickHouse server to say how far the log has reached.
	ledgerTimeout = 3 * time.Second
)

// LogChecks are those of the checks at a start that take time.
type LogChecks struct {
	// ReadAll fetches every commit, for a server whose files cannot be looked at.
	ReadAll bool
	// AskLedger waits a while for the ledger's evidence, which the ledger service would check later anyway.
	AskLedger bool
}

// GuardLog returns once the log has been held to the evidence of how long it must be, and goes on
// watching it in the group. Call it after KeepSnapshots, and before anything is written or served.
func (h *Host) GuardLog(ctx context.Context, group *errgroup.Group, checks LogChecks) error {
	if err := retryStartup(ctx, h.Logger, events.Transient, func() error { return h.Guard.Check(ctx) }); err != nil {
		return err
	}
	group.Go(func() error { return h.Guard.Watch(ctx) })
	if h.Snapshots != nil {
		if err := h.Guard.Verify(ctx, h.Snapshots.Newest(ctx), "a snapshot"); integrity.IsDamage(err) {
			return err
		}
	}
	if h.Warehouse != nil && checks.AskLedger {
		asking, cancel := context.WithTimeout(ctx, ledgerTimeout)
		defer cancel()
		if err := ledger.CheckLog(asking, h.Log, h.Warehouse, h.Guard); integrity.IsDamage(err) {
			return err
		}
	}
	if checks.ReadAll {
		read := make(chan error, 1)
		go func() { read <- h.Guard.ReadAll(ctx) }() // what it finds later, Watch returns
		select {
		case err := <-read:
			if integrity.IsDamage(err) {
				return err
			}
		case <-time.After(readTimeout):
		}
	}
	return ctx.Err()
}

// ErrDamagedStore means that stored data other than the log's commits is damaged.
var ErrDamagedStore = errors.New("stored data is damaged")

// WithRecoveryAdvice adds to an error that reports damage what an operator can do about it.
func WithRecoveryAdvice(err error, repairFlags, restoreFlags string) error {
	if damage, ok := errors.AsType[*events.DamageError](err); ok {
		err = damage
	} else if !errors.Is(err, ErrDamagedStore) {
		return err
	}
	return fmt.Errorf(`%w.
Ebb will not serve with data missing, and has discarded nothing. There are two ways out:
  - Restore a backup, which forgets what happened after it was taken:
      ebb restore FILE %s
  - Salvage what is left. This keeps the damaged data, and lists the jobs and money affected:
      ebb repair %s [--dry-run]`, err, restoreFlags, repairFlags)
}
