// Package demandestimator is the service that writes forecasts.
package demandestimator

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/core"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/history"
)

// Ledger is what the estimator asks.
type Ledger interface {
	Demand(ctx context.Context, asOf uint64, after time.Time) ([]history.Sample, error)
}

// Service fits the core to the shell and the ledger.
type Service struct {
	core.Core
	ledger Ledger
}

// New returns the service as of an empty log.
func New(ledger Ledger) *Service { return &Service{ledger: ledger} }

// Wake reads the new samples, and forecasts.
func (s *Service) Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error) {
	samples, err := s.ledger.Demand(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read owner demand: %w", err)
	}
	return s.Observe(now, position, samples)
}
