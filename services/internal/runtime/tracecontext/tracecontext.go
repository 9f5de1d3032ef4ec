// Package tracecontext passes a trace from one process to another, as W3C Trace Context defines. It is separate from
// package observe so that the command line can pass a trace on without linking an exporter.
package tracecontext

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The headers of W3C Trace Context, and the variable that stands for the first in a process.
const (
	ParentHeader   = "traceparent"
	StateHeader    = "tracestate"
	ParentVariable = "TRACEPARENT"
)

// Join returns a context whose spans descend from one in another process. A traceparent that
// cannot be read is ignored.
func Join(ctx context.Context, traceparent, tracestate string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
		ParentHeader: traceparent, StateHeader: tracestate,
	})
}

// Traceparent names the context's span to another process. It is empty unless that span is sampled.
func Traceparent(ctx context.Context) string {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsSampled() {
		return ""
	}
	return "00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-01"
}
