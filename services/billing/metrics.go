package billing

import (
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

var (
	charges = observe.NewCounter[charge]("ebb.charges",
		"Charges that billing has posted.")
	charged = observe.NewCounter[charge]("ebb.charged.micros",
		"The sum of the charges, in millionths of the currency. It includes sample prices, so bill from invoices "+
			"and not from this metric.")
)

// A reversal is counted apart, since a counter cannot fall.
type charge struct {
	class    work.Class
	currency string
	reversal bool
}

func (s charge) Labels() []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.Stringer("class", s.class), attribute.String("currency", s.currency),
		attribute.Bool("reversal", s.reversal),
	}
}

// Committed counts the charges that have been posted.
func (Service) Committed(_ time.Time, decided []event.Event) {
	for _, e := range decided {
		if posted, ok := e.(event.ChargePosted); ok {
			series := charge{posted.Class, posted.Currency, posted.Reverses != 0}
			charges.Add(series, 1)
			charged.Add(series, int64(max(posted.Amount, -posted.Amount)))
		}
	}
}
