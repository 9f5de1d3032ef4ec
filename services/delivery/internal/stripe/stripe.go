// Package stripe sends meter events to Stripe. No other package imports Stripe's library, which is slow to compile.
package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

var validKey = lazy.Regexp(`^(sk|rk)_\w{1,250}$`)

// Check refuses an address that cannot be Stripe's.
func Check(address endpoint.Address) error {
	switch {
	case strings.ContainsAny(address.URL, "@?#"):
		return refusal.Invalid.Errorf("Stripe's URL is the root of its API, with no user or query")
	case !validKey().MatchString(address.Secret):
		return refusal.Invalid.Errorf("Stripe needs a secret or restricted key, which begins with sk_ or rk_")
	}
	return nil
}

// A MeterEvent is one charge as Stripe takes it.
type MeterEvent struct {
	Identifier string
	Meter      string
	Customer   string
	Value      money.Micros
	Timestamp  time.Time // if it is zero, the event counts in the period in which it arrives
}

// Send makes one try, and returns nil if Stripe has the event, from this try or an earlier one.
//
// Each try has an idempotency key of its own, since Stripe would answer a repeated key with the
// first answer, even a 500. The identifier is what keeps an event from counting twice.
func Send(ctx context.Context, via http.RoundTripper, to endpoint.Address, e MeterEvent) *endpoint.Failure {
	params := &stripego.BillingMeterEventCreateParams{
		EventName:  &e.Meter,
		Identifier: &e.Identifier,
		Payload: map[string]string{
			"stripe_customer_id": e.Customer, "value": strconv.FormatInt(int64(e.Value), 10),
		},
	}
	if !e.Timestamp.IsZero() {
		params.Timestamp = new(e.Timestamp.Unix())
	}
	exchange := endpoint.Exchange{Via: via}
	client := stripego.NewClient(to.Secret,
		stripego.WithBackends(stripego.NewBackendsWithConfig(&stripego.BackendConfig{
			URL:               &to.URL,
			HTTPClient:        exchange.Client(),
			MaxNetworkRetries: new(int64(0)),
			EnableTelemetry:   new(false),
			LeveledLogger:     &stripego.LeveledLogger{Level: stripego.LevelNull},
		})))
	created, err := client.V1BillingMeterEvents.Create(ctx, params)
	if err == nil && exchange.Succeeded() && created.Identifier == e.Identifier {
		return nil
	}

	failure := exchange.Failure(err)
	switch refused, explained := errors.AsType[*stripego.Error](err); {
	case exchange.Status == http.StatusUnauthorized || exchange.Status == http.StatusForbidden:
		failure.Verdict = endpoint.Gone // the message quotes part of the key
	case exchange.Succeeded():
		failure.Reason += ", but not with the meter event"
	case explained && exchange.Status == http.StatusBadRequest &&
		strings.Contains(refused.Msg, "already exists with identifier "+e.Identifier):
		return nil // Stripe gives this refusal no code
	case explained:
		failure.Reason += fmt.Sprintf(": %.200s", strings.ReplaceAll(refused.Msg, to.Secret, "KEY"))
	}
	return failure
}
