// Package preemptioncost is the service that writes the cost model.
package preemptioncost

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/preemptioncost/core"
)

// Ledger is what the service asks.
type Ledger interface {
	RestartTimes(ctx context.Context, asOf uint64, after time.Time) (map[work.Pool]time.Duration, error)
	Habits(ctx context.Context, asOf uint64, after time.Time) ([]ledgerquery.Habit, error)
	Evictions(ctx context.Context, asOf uint64, now time.Time) ([]ledgerquery.NodeEvictions, error)
}

// Service fits the core to the shell and the ledger.
type Service struct {
	core.Core
	ledger Ledger
}

// New returns the service as of an empty log.
func New(ledger Ledger) *Service { return &Service{ledger: ledger} }

// Wake reads the recent restarts, reports and evictions, and reviews the models.
func (s *Service) Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error) {
	restarts, err := s.ledger.RestartTimes(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read restart times: %w", err)
	}
	habits, err := s.ledger.Habits(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read what jobs have reported: %w", err)
	}
	evictions, err := s.ledger.Evictions(ctx, position, now)
	if err != nil {
		return nil, fmt.Errorf("read evictions: %w", err)
	}
	return s.Observe(now, core.Observation{AsOf: position, Restarts: restarts, Habits: habits, Evictions: evictions})
}
