package monitor

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/otlptranslator"
	"go.opentelemetry.io/contrib/instrumentation/runtime"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/release"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

const (
	// flushPatience is the most that a dead collector adds to a shutdown.
	flushPatience = 2 * time.Second
	// A scrape takes a moment of each leader's, and needs no token. Any beyond so many at once get 503.
	maxScrapes = 4
)

// An sdk has only the providers that somebody reads.
type sdk struct {
	scrape    http.Handler
	shutdowns []func(context.Context) error
}

func (p Process) installSDK(ctx context.Context) (*sdk, error) {
	spans, err := spanExporter(ctx)
	if err != nil {
		return nil, err
	}
	measurements, err := metricExporter(ctx)
	if err != nil {
		return nil, err
	}
	s := &sdk{}
	if spans == nil && measurements == nil && p.Address == "" {
		return s, nil
	}
	complaints := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complaints.Do(func() { p.Logger.Warn("some traces or metrics are lost", "error", err) })
	}))
	self := p.describe(ctx)
	if spans != nil { // the batcher's queue is bounded, and drops what does not fit
		provider := trace.NewTracerProvider(trace.WithResource(self), trace.WithBatcher(spans),
			trace.WithIDGenerator(observe.IDs{}))
		observe.TraceWith(provider)
		s.shutdowns = append(s.shutdowns, provider.Shutdown)
	}

	var readers []metric.Option
	if measurements != nil {
		readers = append(readers, metric.WithReader(metric.NewPeriodicReader(measurements)))
	}
	if p.Address != "" {
		registry := prometheus.NewRegistry()
		reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(),
			otelprometheus.WithTranslationStrategy(otlptranslator.UnderscoreEscapingWithSuffixes))
		if err != nil {
			return nil, err
		}
		readers = append(readers, metric.WithReader(reader))
		s.scrape = promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
		})
	}
	if len(readers) == 0 {
		return s, nil
	}
	provider := metric.NewMeterProvider(append(readers,
		metric.WithResource(self), metric.WithCardinalityLimit(observe.MaxSeries),
		metric.WithExemplarFilter(exemplar.AlwaysOffFilter))...)
	otel.SetMeterProvider(provider)
	s.shutdowns = append(s.shutdowns, provider.Shutdown)
	return s, runtime.Start(runtime.WithMeterProvider(provider))
}

// describe tells the process from its twin, whose series would otherwise be mixed with its own.
func (p Process) describe(ctx context.Context) *resource.Resource {
	host, _ := os.Hostname() // the process id still says something
	known := []attribute.KeyValue{
		attribute.String("service.name", p.Name),
		attribute.String("service.instance.id", fmt.Sprintf("%s:%d", host, os.Getpid())),
	}
	known = append(known, attribute.String("service.version", release.Version()))
	self, err := resource.New(ctx, resource.WithAttributes(known...), resource.WithTelemetrySDK(),
		resource.WithFromEnv())
	if err != nil { // it has all that could be read
		otel.Handle(err)
	}
	return self
}

func (s *sdk) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
	defer cancel()
	var flushing sync.WaitGroup
	for _, shutdown := range s.shutdowns {
		flushing.Go(func() {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	flushing.Wait()
}
