// Package billing is the service that writes charges.
package billing

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/event"
)

// Service fits the core to the shell.
type Service struct{ core.Core }

// New returns the service as of an empty log.
func New() *Service { return &Service{} }

// Wake rates the attempts that have ended.
func (s *Service) Wake(_ context.Context, now time.Time, _ uint64) ([]event.Event, error) {
	return s.Rate(now)
}
