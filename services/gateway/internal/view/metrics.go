package view

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
)

// Metrics returns how well the cluster has been scheduled in the last so long.
func (v *View) Metrics(last time.Duration, now time.Time) metrics.Report {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.metrics.Report(last, now)
}
