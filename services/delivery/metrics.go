package delivery

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

var (
	pending = observe.NewGauge[kind]("ebb.deliveries.pending", observe.Count,
		"Deliveries that are being tried. Later deliveries wait in the event log, and are not counted.")
	failed = observe.NewGauge[kind]("ebb.deliveries.failed", observe.Count,
		"Deliveries that have failed for good, until someone resends or discards them.")
	oldest = observe.NewGauge[kind]("ebb.deliveries.longest_wait", observe.Seconds,
		"The age of the oldest pending delivery.")
	disabled = observe.NewGauge[kind]("ebb.destinations.disabled", observe.Count, "Destinations that are disabled.")
)

type kind event.DestinationKind

var kindNames = map[kind]string{kind(event.ToWebhook): "webhook", kind(event.ToStripe): "stripe", kind(event.ToEmail): "email"}

func (k kind) Labels() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("kind", kindNames[k])}
}

// Survey reads the gauges of deliveries.
func (s *service) Survey(now time.Time, r observe.Readings) {
	for k := range kindNames {
		var waiting, poisoned, off float64
		var longest time.Duration
		for _, d := range s.Destinations() {
			if kind(d.Kind) != k {
				continue
			}
			if d.Disabled != "" {
				off++
			}
			for _, record := range d.Open {
				if record.State == event.DeliveryFailed {
					poisoned++
				} else {
					waiting, longest = waiting+1, max(longest, now.Sub(record.OpenedAt))
				}
			}
		}
		pending.Set(r, k, waiting)
		failed.Set(r, k, poisoned)
		oldest.Set(r, k, longest.Seconds())
		disabled.Set(r, k, off)
	}
}
