package observe

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/metric"
)

// A Gauge is read only when metrics are collected, by the functions given to Watch.
type Gauge[S Series] struct{ gauge metric.Float64ObservableGauge }

var gauges []metric.Observable

// NewGauge declares a gauge, which must be done in a package's variables.
func NewGauge[S Series](name string, unit Unit, description string) Gauge[S] {
	gauge := declared(meter.Float64ObservableGauge(name, metric.WithUnit(string(unit)),
		metric.WithDescription(description)))
	gauges = append(gauges, gauge)
	return Gauge[S]{gauge}
}

// Readings take the values of gauges, for one collection.
type Readings struct{ observer metric.Observer }

// Set gives a series its value. One that is given none is left out of the collection.
func (g Gauge[S]) Set(r Readings, series S, value float64) {
	r.observer.ObserveFloat64(g.gauge, value, metric.WithAttributes(series.Labels()...))
}

// Flag gives a series 1 or 0.
func (g Gauge[S]) Flag(r Readings, series S, holds bool) {
	var value float64
	if holds {
		value = 1
	}
	g.Set(r, series, value)
}

type reader func(context.Context, Readings)

// readers share one callback. The SDK holds a lock throughout a collection, for which a service
// that is taking over must not wait.
var (
	readers  sync.Map // a set of *reader
	register sync.Once
)

// Watch has gauges read at each collection, from another goroutine, until it is stopped. A
// collection that is under way may still call it after that.
func Watch(read func(context.Context, Readings)) (stop func()) {
	register.Do(func() { declared(meter.RegisterCallback(collect, gauges...)) })
	key := new(reader(read))
	readers.Store(key, nil)
	return func() { readers.Delete(key) }
}

func collect(ctx context.Context, o metric.Observer) error {
	for key := range readers.Range {
		(*key.(*reader))(ctx, Readings{o})
	}
	return nil
}
