// Package quotaallocator is the service that writes the spot quota.
package quotaallocator

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/quota"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/quotaallocator/core"
)

// Ledger is what the allocator asks.
type Ledger interface {
	SpotFeedback(ctx context.Context, asOf uint64, after time.Time) (map[work.Pool]quota.Feedback, error)
}

// Service fits the core to the shell and the ledger.
type Service struct {
	core.Core
	ledger Ledger
}

// New returns the service as of an empty log.
func New(ledger Ledger) *Service { return &Service{ledger: ledger} }

// Wake reads the recent evictions and waits, and sets the quota.
func (s *Service) Wake(ctx context.Context, now time.Time, position uint64) ([]event.Event, error) {
	feedback, err := s.ledger.SpotFeedback(ctx, position, s.Wants(now))
	if err != nil {
		return nil, fmt.Errorf("read evictions and waits: %w", err)
	}
	return s.Observe(now, position, feedback)
}
