package observe

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Tracer makes Ebb's spans. Without an SDK each stands in for its parent, which is so passed on.
var Tracer = otel.Tracer(scope)

var tracing atomic.Bool

// TraceWith installs an SDK, which must take its ids from IDs.
func TraceWith(provider trace.TracerProvider) {
	otel.SetTracerProvider(provider)
	tracing.Store(true)
}

// Tracing reports whether a span without a parent is worth starting.
func Tracing() bool { return tracing.Load() }

// Resume returns a context whose spans descend from one that the log has kept.
func Resume(ctx context.Context, t work.Trace) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: t.ID, SpanID: t.Span, TraceFlags: trace.FlagsSampled,
	}))
}

// Placing names the span in which an attempt of a traced job is placed. Its id is derived, so that
// whoever folds the log can hang spans from it although the log does not hold it.
func Placing(job work.Trace, attempt work.AttemptID) work.Trace {
	digest := sha256.Sum256(fmt.Appendf(nil, "%x %s", job.Span, attempt))
	return work.Trace{ID: job.ID, Span: [8]byte(digest[:])}
}

type chosenID struct{}

// As returns a context in which a span is started with the id of one that has been named already.
func As(ctx context.Context, named work.Trace) context.Context {
	return context.WithValue(ctx, chosenID{}, trace.SpanID(named.Span))
}

// IDs are random, but for those chosen with As. They fit the SDK's IDGenerator.
type IDs struct{}

// NewIDs returns those of a span without a parent.
func (ids IDs) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	for !id.IsValid() {
		randomize(id[:])
	}
	return id, ids.NewSpanID(ctx, id)
}

// NewSpanID returns that of a span with a parent.
func (IDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	id, _ := ctx.Value(chosenID{}).(trace.SpanID)
	for !id.IsValid() {
		randomize(id[:])
	}
	return id
}

func randomize(id []byte) {
	for i := range id {
		id[i] = byte(rand.Uint32())
	}
}

// OfAttempt gives a span the attributes by which it is searched for.
func OfAttempt(id work.AttemptID, more ...attribute.KeyValue) trace.SpanStartEventOption {
	return trace.WithAttributes(append(more, attribute.Int64("ebb.job", int64(id.Job)),
		attribute.Int("ebb.attempt", id.Number))...)
}

// OfWorker is OfAttempt for one of its workers.
func OfWorker(id work.WorkerID, node work.NodeName) trace.SpanStartEventOption {
	return OfAttempt(id.Attempt, attribute.Int("ebb.worker", id.Rank), attribute.String("ebb.node", string(node)))
}
