package api

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// GetMetrics implements ebb.v1.EbbService.
func (s *Server) GetMetrics(ctx context.Context, r *ebbv1.GetMetricsRequest) (*ebbv1.Metrics, error) {
	since := unit.Day
	if r.GetSince() != nil {
		since = r.GetSince().AsDuration()
	}
	if since <= 0 || since > metrics.Span {
		return nil, invalid("since is %s, expected a duration above zero and of at most %s", unit.FormatDuration(since), unit.FormatDuration(metrics.Span))
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	return wire.EncodeMetrics(s.View.Metrics(since, time.Now())), nil
}
