package shell

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	grpccodes "google.golang.org/grpc/codes"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

var (
	decisionTime = observe.NewHistogram[observe.Part]("ebb.decision.duration", observe.Seconds,
		"How long a leader takes to decide a batch of commands and whatever is due.", observe.Latencies...)
	commitTime = observe.NewHistogram[observe.Part]("ebb.commit.duration", observe.Seconds,
		"How long the log takes to acknowledge a commit.", observe.Latencies...)
	batchSize = observe.NewHistogram[observe.Part]("ebb.batch.commands", observe.Count,
		"The number of commands that a leader decides in one step.",
		1, 2, 4, 8, 16, 32, 64, 128, 256, 512, batchCommands)
	inboxDepth = observe.NewGauge[observe.Part]("ebb.inbox.commands", observe.Count,
		"Commands that wait for a leader.")
	putOffs = observe.NewCounter[observe.Part]("ebb.inbox.put_offs",
		"Commands that were refused for the moment, because too many were waiting for the leader.")
)

// surveyTimeout is how long a collection of metrics waits for a step to end. It then goes without the service's gauges.
const surveyTimeout = 2 * time.Second

// A CommitObserver is a Service that counts what it decides. Only the leader is told, so that neither a
// standby nor a replay counts anything again.
type CommitObserver interface {
	// Committed is given what was decided in a step that began at a time, once that is in the log.
	Committed(began time.Time, decided []event.Event)
}

// A Surveyor is a Service with gauges. Only the leader is asked, so that no two processes report the same thing.
type Surveyor interface {
	// Survey reads them from its state, and decides nothing.
	Survey(now time.Time, r observe.Readings)
}

// watch reads the leader's gauges until it is stopped. The service's own are read by the goroutine
// that owns it, which must run what it gets from t.surveys.
func (t *term) watch(commands *inbox) (stop func()) {
	t.surveys = make(chan func())
	stopped := make(chan struct{})
	surveyor, reports := t.service.(Surveyor)
	unwatch := observe.Watch(func(_ context.Context, r observe.Readings) {
		if commands.waiting != nil {
			inboxDepth.Set(r, observe.Part(t.Name), float64(len(commands.waiting)))
			putOffs.Add(observe.Part(t.Name), 0)
		}
		if !reports {
			return
		}
		done := make(chan struct{})
		select {
		case t.surveys <- func() { surveyor.Survey(t.time.now(), r); close(done) }:
			<-done
		case <-t.Clock.After(surveyTimeout):
		case <-stopped:
		}
	})
	return func() {
		close(stopped)
		unwatch()
	}
}

// A stopwatch times one step, and holds the spans of those of its commands that are traced. It reads the
// real time, which only metrics and traces see.
type stopwatch struct {
	service                   bus.Service
	began, decided, committed time.Time // the last is zero if nothing was written
	spans                     map[*port.Message]trace.Span
}

// trace starts a command's span, if its sender's is sampled, and returns that as a traceparent.
func (w *stopwatch) trace(msg *port.Message, command *busv1.Command) string {
	sender := msg.Traceparent
	if sender == "" {
		return ""
	}
	ctx, span := observe.Tracer.Start(tracecontext.Join(context.Background(), sender, ""),
		string(w.service)+" "+bus.KindOf(command),
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(w.began))
	if w.spans == nil {
		w.spans = map[*port.Message]trace.Span{}
	}
	w.spans[msg] = span
	return tracecontext.Traceparent(ctx)
}

// answered ends a command's span. The decision and the commit are those of its whole batch.
func (w *stopwatch) answered(msg *port.Message, reply *busv1.Reply, batch int) {
	span, traced := w.spans[msg]
	if !traced {
		return
	}
	stage := func(name string, from, to time.Time) {
		_, child := observe.Tracer.Start(trace.ContextWithSpan(context.Background(), span), name,
			trace.WithTimestamp(from))
		child.End(trace.WithTimestamp(to))
	}
	stage("decide", w.began, w.decided)
	if !w.committed.IsZero() {
		stage("commit", w.decided, w.committed)
	}
	span.SetAttributes(attribute.Int("ebb.batch", batch), attribute.Int64("ebb.position", int64(reply.GetPosition())))
	if job := reply.GetJob(); job != 0 {
		span.SetAttributes(attribute.Int64("ebb.job", int64(job)))
	}
	if refusal := reply.GetRefusal(); refusal != nil { // whose message may quote the user
		span.SetStatus(codes.Error, grpccodes.Code(refusal.GetCode()).String())
	}
	span.End()
}

func (w *stopwatch) record(batch int) {
	part := observe.Part(w.service)
	decisionTime.Record(part, w.decided.Sub(w.began).Seconds())
	if batch > 0 {
		batchSize.Record(part, float64(batch))
	}
	if !w.committed.IsZero() {
		commitTime.Record(part, w.committed.Sub(w.decided).Seconds())
	}
}
