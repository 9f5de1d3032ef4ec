package rpc

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view/spothistory"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/metrics"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// GetMetrics implements ebb.v1.EbbService.
func (s *Server) GetMetrics(ctx context.Context, r *ebbv1.GetMetricsRequest) (*ebbv1.Metrics, error) {
	since, err := durationUpTo("since", r.GetSince(), unit.Day, metrics.Span)
	if err != nil {
		return nil, err
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	return codec.EncodeMetrics(s.View.Metrics(since, time.Now())), nil
}

// GetSpotHistory implements ebb.v1.EbbService.
func (s *Server) GetSpotHistory(ctx context.Context, r *ebbv1.GetSpotHistoryRequest) (*ebbv1.SpotHistory, error) {
	since, err := durationUpTo("since", r.GetSince(), unit.Day, spothistory.Span)
	if err != nil {
		return nil, err
	}
	pool, err := s.pool(ctx, r.GetPool())
	if err != nil {
		return nil, err
	}
	return s.View.SpotHistory(pool, since, time.Now()), nil
}

// durationUpTo reads a field that may be left out.
func durationUpTo(field string, given *durationpb.Duration, usual, most time.Duration) (time.Duration, error) {
	switch d := given.AsDuration(); {
	case given == nil:
		return usual, nil
	case d <= 0 || d > most:
		return 0, invalid("%s is %s, expected a duration above zero and of at most %s", field, unit.FormatDuration(d), unit.FormatDuration(most))
	default:
		return d, nil
	}
}
