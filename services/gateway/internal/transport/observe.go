package transport

import (
	"context"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.opentelemetry.io/otel/attribute"
	spancodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

var (
	calls = observe.NewCounter[outcome]("ebb.api.calls",
		"API calls that have ended, over gRPC or REST. The method is none for a bad token or too many "+
			"connections.")
	callTime = observe.NewHistogram[outcome]("ebb.api.call.duration", observe.Seconds,
		"How long API calls take. Streams and calls that wait for a job are not included.", observe.Latencies...)
)

// unrouted stands for the method of a call that is refused before it is routed.
const unrouted = "none"

type outcome struct {
	method string // a registered one, in full
	code   codes.Code
}

func (o outcome) Labels() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("method", path.Base(o.method)), attribute.Stringer("code", o.code)}
}

func (a *API) observeUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	began := time.Now()
	ctx, span := startCall(ctx, info.FullMethod)
	response, err := handle(ctx, request)
	if ended := a.endCall(ctx, span, info.FullMethod, err); info.FullMethod != ebbv1.EbbService_WaitJob_FullMethodName {
		callTime.Record(ended, time.Since(began).Seconds())
	}
	return response, err
}

func (a *API) observeStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	ctx, span := startCall(stream.Context(), info.FullMethod)
	err := handle(service, tracedStream{stream, ctx})
	a.endCall(ctx, span, info.FullMethod, err)
	return err
}

type tracedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s tracedStream) Context() context.Context { return s.ctx }

// startCall returns no span for an agent's call, nor if there is neither a collector nor a caller's trace to pass on.
func startCall(ctx context.Context, method string) (context.Context, trace.Span) {
	parent := metadata.ValueFromIncomingContext(ctx, tracecontext.ParentHeader)
	if authz.IsAgentMethod(method) || (len(parent) == 0 && !observe.Tracing()) {
		return ctx, nil
	}
	if len(parent) == 1 {
		ctx = tracecontext.Join(ctx, parent[0],
			strings.Join(metadata.ValueFromIncomingContext(ctx, tracecontext.StateHeader), ","))
	}
	return observe.Tracer.Start(ctx, strings.TrimPrefix(method, "/"), asServer...)
}

var asServer = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

func (a *API) endCall(ctx context.Context, span trace.Span, method string, err error) outcome {
	ended := outcome{method, status.Code(err)}
	if ended.code == codes.Unknown { // as gRPC will tell the caller
		ended.code = status.FromContextError(err).Code()
	}
	calls.Add(ended, 1)
	level := slog.LevelDebug
	if ended.code == codes.Unknown || ended.code == codes.Internal || ended.code == codes.DataLoss {
		level = slog.LevelError
	}
	if err != nil && a.Logger.Enabled(ctx, level) {
		a.Logger.Log(ctx, level, "a call has failed", "method", path.Base(method), "code", ended.code.String(), "error",
			redact.Tokens(codec.ErrorText(err)))
	}
	if span == nil || !span.IsRecording() {
		return ended
	}
	span.SetAttributes(attribute.String("rpc.system.name", "grpc"),
		attribute.String("rpc.method", strings.TrimPrefix(method, "/")))
	if err != nil { // whose message may quote the user
		span.SetStatus(spancodes.Error, ended.code.String())
	}
	span.End()
	return ended
}

// traceHeader lets a REST caller's trace through to the gRPC server.
func traceHeader(key string) (string, bool) {
	if strings.EqualFold(key, tracecontext.ParentHeader) || strings.EqualFold(key, tracecontext.StateHeader) {
		return key, true
	}
	return runtime.DefaultHeaderMatcher(key)
}
