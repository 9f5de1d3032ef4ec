package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// followLease freezes the worker while it has no lease, since its job may be running elsewhere by then.
func (s *supervisor) followLease(now bootclock.Instant) {
	if !s.order.Leased || s.status.StartedAt.IsZero() || s.mustDie(now) {
		return
	}
	switch expired := now >= s.control.LeaseEnd; {
	case expired && !s.status.IsFrozen():
		s.worker.freeze()
		s.status.FrozenSince = now
		s.recordStatus()
	case !expired && s.status.IsFrozen():
		s.extendNotice(now.Sub(s.status.FrozenSince))
		s.status.EndFreeze(now)
		s.recordStatus()
		s.worker.thaw()
	}
}

// awaitLease holds back a worker whose lease has run out while it was being prepared.
func awaitLease(ctx context.Context, dir workerdir.Dir, order workerdir.Order) error {
	for ; order.Leased; time.Sleep(pollEvery) {
		switch control, found, err := dir.Control().Load(); {
		case !found:
			return errors.Join(errors.New("its lease cannot be read"), err)
		case control.Stopping || ctx.Err() != nil:
			return errors.New("it was stopped first")
		case bootclock.Now() < control.LeaseEnd:
			return nil
		}
	}
	return nil
}
