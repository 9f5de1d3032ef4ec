package transport

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// BenchmarkObservingACall is what a call costs more for being watched, without a collector.
func BenchmarkObservingACall(b *testing.B) {
	ctx := metadata.NewIncomingContext(b.Context(),
		metadata.Pairs("authorization", "Bearer token", "content-type", "application/grpc", "user-agent", "grpc-go"))
	server, info := &API{}, &grpc.UnaryServerInfo{FullMethod: ebbv1.EbbService_SubmitJob_FullMethodName}
	call := func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			if _, err := server.observeUnary(ctx, nil, info, func(_ context.Context, request any) (any, error) {
				return request, nil
			}); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.Run("unwatched", call)
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()),
		metric.WithExemplarFilter(exemplar.AlwaysOffFilter)))
	b.Run("with metrics", call)
}
