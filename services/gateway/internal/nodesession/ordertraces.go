package nodesession

import (
	"context"

	"go.opentelemetry.io/otel/trace"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

// orderTraces traces the orders on one agent's stream. An order is repeated until its worker has
// started, but gets one span.
type orderTraces struct {
	given   map[work.WorkerID]string // the traceparents in the last assignment
	sending []trace.Span
}

// begin replaces the span of each order's placement with that of the order.
func (h *orderTraces) begin(node work.NodeName, orders []*ebbv1.WorkerOrder) {
	before := h.given
	h.given = nil
	for _, order := range orders {
		if order.GetTraceparent() == "" {
			continue
		}
		id := work.WorkerID{Attempt: codec.DecodeAttemptID(order.GetAttempt()), Rank: int(order.GetWorker())}
		traceparent, repeated := before[id]
		if !repeated {
			ctx, span := observe.Tracer.Start(tracecontext.Join(context.Background(), order.GetTraceparent(), ""), "order",
				observe.OfWorker(id, node), trace.WithSpanKind(trace.SpanKindProducer))
			traceparent, h.sending = tracecontext.Traceparent(ctx), append(h.sending, span)
		}
		if h.given == nil {
			h.given = map[work.WorkerID]string{}
		}
		h.given[id], order.Traceparent = traceparent, traceparent
	}
}

func (h *orderTraces) end() {
	for _, span := range h.sending {
		span.End()
	}
	h.sending = nil
}
