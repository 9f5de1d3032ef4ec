package memory

import (
	"context"
	"slices"
	"sync"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// NewLeases returns a store with no lease records.
func NewLeases() port.Leases { return &leases{records: map[string]port.LeaseRecord{}} }

type leases struct {
	mu      sync.Mutex
	records map[string]port.LeaseRecord
}

func (l *leases) Get(_ context.Context, name string) (port.LeaseRecord, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records[name], nil
}

func (l *leases) Swap(_ context.Context, name string, expected port.Revision, value []byte) (port.Revision, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records[name].Revision != expected {
		return 0, port.ErrStaleRevision
	}
	l.records[name] = port.LeaseRecord{Value: slices.Clone(value), Revision: expected + 1}
	return expected + 1, nil
}
