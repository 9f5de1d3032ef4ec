package agent

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

var (
	startTime = observe.NewHistogram[observe.Only]("ebb.worker.start.duration", observe.Seconds,
		"The time from when an agent is told to start a worker until its process runs.",
		.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30, 120, 600)
	startFailures = observe.NewCounter[observe.Only]("ebb.worker.start.failures",
		"Workers that could not be started, or were stopped before they started.")
)

// A startup is the time from a worker's order to its process. The nil startup is over.
type startup struct {
	began  time.Time
	traced context.Context
	logger *slog.Logger
}

// beginStartup makes its span, if the job is traced, the one that the order passes on to the job.
func beginStartup(id work.WorkerID, order *ebbv1.WorkerOrder, node work.NodeName, logger *slog.Logger) *startup {
	s := &startup{time.Now(), context.Background(), logger.With("attempt", id.Attempt.String(), "worker", id.Rank)}
	if order.GetTraceparent() != "" {
		s.traced, _ = observe.Tracer.Start(tracecontext.Join(s.traced, order.GetTraceparent(), ""), "start",
			observe.OfWorker(id, node), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(s.began))
		order.Traceparent = tracecontext.Traceparent(s.traced)
	}
	return s
}

// after returns what is left of the startup, given how far the worker has got.
func (s *startup) after(status core.Status) *startup {
	if s == nil || (status.StartedAt.IsZero() && status.Exit == work.Alive) {
		return s
	}
	span := trace.SpanFromContext(s.traced)
	if status.StartedAt.IsZero() {
		startFailures.Add(observe.Only{}, 1)
		s.logger.WarnContext(s.traced, "a worker was never started", "cause", status.Detail)
		span.SetStatus(codes.Error, "never started")
		span.End()
		return nil
	}
	startTime.Record(observe.Only{}, status.StartedAt.Sub(s.began).Seconds())
	s.logger.DebugContext(s.traced, "a worker has started")
	span.End(trace.WithTimestamp(status.StartedAt))
	return nil
}

// abandon ends the span of a worker that is no longer watched, since the job's own may hang from it.
func (s *startup) abandon() {
	if s != nil {
		trace.SpanFromContext(s.traced).End()
	}
}
