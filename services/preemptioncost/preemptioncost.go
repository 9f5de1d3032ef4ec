// Package preemptioncost is the service that writes the cost model.
package preemptioncost

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/work"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/core"
)

// Ledger is what the service asks.
type Ledger interface {
	LaunchTimes(ctx context.Context, asOf uint64, after time.Time) (map[work.Pool]time.Duration, error)
}

// Service fits the core to the shell and the ledger.
type Service struct {
	core.Core
	ledger Ledger
}

// New returns the service as of an empty log.
func New(ledger Ledger) *Service { return &Service{ledger: ledger} }

// Wake reads the recent launch times, and reviews the models.
func (s *Service) Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error) {
	launch, err := s.ledger.LaunchTimes(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read launch times: %w", err)
	}
	return s.Observe(now, position, launch)
}
