// Package observe provides the OpenTelemetry counters, histograms, gauges and spans of Ebb's processes.
// docs/reference/metrics.md lists them. Until the program installs an SDK, they are discarded and cost almost nothing.
package observe

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const scope = "github.com/ebb-scheduler/ebb"

// MaxSeries is how many sets of labels a metric may have. The SDK lumps any more together.
const MaxSeries = 2000

var meter = otel.Meter(scope)

// A Series tells one of a metric's series from the others. It must never hold an id or a user's text.
type Series interface {
	comparable
	Labels() []attribute.KeyValue
}

// Only is the Series of a metric without labels.
type Only struct{}

// Labels implements Series.
func (Only) Labels() []attribute.KeyValue { return nil }

// A Part is the Series of one service or connection of a process, named as /readyz names it.
type Part string

// Labels implements Series.
func (p Part) Labels() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("part", string(p))}
}

// options are a series' labels in the forms that measuring takes.
type options struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

// known keeps each series' options, so that measuring allocates nothing.
type known[S Series] struct {
	mu     sync.RWMutex
	series map[S]options
}

func (k *known[S]) options(series S) options {
	k.mu.RLock()
	o, found := k.series[series]
	k.mu.RUnlock()
	if found {
		return o
	}
	labels := metric.WithAttributes(series.Labels()...)
	o = options{[]metric.AddOption{labels}, []metric.RecordOption{labels}}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.series == nil {
		k.series = map[S]options{}
	}
	if len(k.series) < MaxSeries {
		k.series[series] = o
	}
	return o
}

// A Counter counts what this process has done. Prometheus adds _total to its name.
type Counter[S Series] struct {
	counter metric.Int64Counter
	known   known[S]
}

// NewCounter declares a counter.
func NewCounter[S Series](name, description string) *Counter[S] {
	return &Counter[S]{counter: declared(meter.Int64Counter(name, metric.WithDescription(description)))}
}

// Add counts so many. Adding 0 makes the series exist, without which Prometheus misses its first rise.
func (c *Counter[S]) Add(series S, n int64) {
	if ctx := context.Background(); c.counter.Enabled(ctx) {
		c.counter.Add(ctx, n, c.known.options(series).add...)
	}
}

// A Unit is one of UCUM's. Prometheus adds its name to the metric's.
type Unit string

// The units.
const (
	Count   Unit = ""
	Seconds Unit = "s"
	Bytes   Unit = "By"
)

// Latencies are the bounds, in seconds, for a histogram of what should take milliseconds.
var Latencies = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15}

// A Histogram counts measurements by their size.
type Histogram[S Series] struct {
	histogram metric.Float64Histogram
	known     known[S]
}

// NewHistogram declares a histogram whose buckets end at the bounds.
func NewHistogram[S Series](name string, unit Unit, description string, bounds ...float64) *Histogram[S] {
	return &Histogram[S]{histogram: declared(meter.Float64Histogram(name,
		metric.WithUnit(string(unit)), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(bounds...)))}
}

// Record counts one measurement.
func (h *Histogram[S]) Record(series S, value float64) {
	if ctx := context.Background(); h.histogram.Enabled(ctx) {
		h.histogram.Record(ctx, value, h.known.options(series).record...)
	}
}

// declared relies on OpenTelemetry's returning something usable even with an error.
func declared[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}
