// Package demandestimator is the service that writes demand forecasts. It also imports past demand.
package demandestimator

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/demandestimator/core"
	"github.com/ebb-scheduler/ebb/services/demandestimator/model/outlook"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
)

// Ledger is what the estimator asks.
type Ledger interface {
	Demand(ctx context.Context, asOf uint64, after time.Time) ([]ledgerquery.Sample, error)
	ImportedDemand(ctx context.Context, asOf uint64, after time.Time) ([]event.PastDemand, error)
}

// A Runner runs slow work.
type Runner func(work func())

// InBackground keeps training off the path of forecasts, in a live cluster.
func InBackground(work func()) { go work() }

// InLine keeps a simulation the same from run to run.
func InLine(work func()) { work() }

// Service fits the core to the shell and the ledger.
type Service struct {
	core.Core
	ledger  Ledger
	run     Runner
	trained chan outlook.Trained // nil unless a training is under way
	decided []event.Event        // by commands, since the last Wake
}

// New returns the service as of an empty log.
func New(ledger Ledger, run Runner) *Service { return &Service{ledger: ledger, run: run} }

// Wake reads the new samples, forecasts, and starts the training that is due.
func (s *Service) Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error) {
	// After commands it only hands over what they decided, which a ledger that is down must not undo.
	if due := s.Due(); len(s.decided) > 0 || due.IsZero() || due.After(now) {
		decided := s.decided
		s.decided = nil
		return decided, nil
	}
	select {
	case trained := <-s.trained:
		s.Adopt(trained)
		s.trained = nil
	default:
	}
	samples, err := s.ledger.Demand(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read owner demand: %w", err)
	}
	if s.WantsImports() {
		imported, err := s.ledger.ImportedDemand(ctx, position, now.Add(-ledgerquery.MaxPastAge))
		if err != nil {
			return nil, fmt.Errorf("read imported demand: %w", err)
		}
		samples = ledgerquery.Merge(samples, imported)
	}
	published, err := s.Observe(now, position, samples)
	if s.trained == nil {
		if training := s.Training(); training != nil {
			result := make(chan outlook.Trained, 1)
			s.trained = result
			s.run(func() { result <- training() })
		}
	}
	return published, err
}
