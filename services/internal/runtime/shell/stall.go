package shell

import (
	"errors"
	"log/slog"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

// lagTolerance is how long the ledger may be behind, as it is after every start, before that is worth a warning.
const lagTolerance = 30 * time.Second

// A stall is a run of failures to wake a service, which are failed questions to the ledger.
type stall struct {
	backoff  retry.Backoff
	since    time.Time
	retryAt  time.Time
	reported bool
}

func (s *stall) fail(now time.Time, err error, logger *slog.Logger) {
	s.retryAt = now.Add(s.backoff.NextAt(now))
	if s.since.IsZero() {
		s.since = now
	}
	if s.reported || (errors.Is(err, ledgerquery.ErrStale) && now.Sub(s.since) < lagTolerance) {
		logger.Debug("nothing decided; trying again later", "error", err)
		return
	}
	s.reported = true
	logger.Warn("a query of the ledger failed, so the service publishes nothing; it keeps trying", "error", err)
}

func (s *stall) end(logger *slog.Logger) {
	if s.reported {
		logger.Info("the ledger answers again")
	}
	*s = stall{}
}
