package delivery_test

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/courier"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is the service on a real NATS, with the organizations vision (1) and speech (2).
type rig struct {
	*testing.T
	conn    *nats.Conn
	log     *events.Log
	writer  *events.Writer
	stripe  *standIn
	pace    courier.Pace
	skipped atomic.Int64 // how far the service's clock and the stand-in's are ahead
	own     *nats.Conn   // the service's
	stop    func()
}

func newRig(t *testing.T, retries int) *rig {
	t.Parallel()
	r := &rig{T: t}
	r.conn, r.log = natstest.Start(t)
	r.writer = must(r.log.Lead(t.Context(), "test", time.Now(), events.Mark{}))
	r.pace = courier.Pace{
		Timeout: 500 * time.Millisecond, Retries: retries, FirstWait: time.Millisecond,
		LongestWait: 10 * time.Millisecond, Gather: 20 * time.Millisecond,
	}
	r.stripe = newStandIn(t, r.clock().Wall)
	c := config.Default()
	c.Budgets = config.Budgets{config.OpenBudget("vision"), config.OpenBudget("speech")}.Identify(nil, 0)
	r.commit(event.ConfigApplied{Revision: 1, Config: c})
	r.start()
	return r
}

func (r *rig) start() {
	own := must(r.conn.Opts.Connect())
	r.own = own
	service := &delivery.Deliveries{
		Secrets: must(delivery.OpenSecrets(r.Context(), r.own, 1)), HTTP: http.DefaultTransport,
		Log: natsadapter.Log(must(events.Open(r.Context(), r.own))), Bus: natsadapter.Bus(r.own),
		Clock: r.clock(), TrustedTime: clock.NewSource(r.clock()), Logger: natstest.Logger(r.T), Pace: r.pace,
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- service.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Error(err)
		}
		own.Close()
	})
	r.Cleanup(r.stop)
	r.destinations()
}

// crash stops the service without letting it write another word.
func (r *rig) crash() {
	r.own.Close()
	r.stop()
}

func (r *rig) commit(all ...event.Event) {
	if err := r.writer.Append(r.Context(), r.clock().Wall(), events.Mark{}, codec.Each(all, codec.EncodeEvent)); err != nil {
		r.Fatal(err)
	}
}

// charge is known at the stand-in by its amount.
func charge(amount money.Micros, organization work.BudgetID) (c event.ChargePosted) {
	c.ID.Attempt, c.ID.Number = work.AttemptID{Job: 17, Number: 2}, 1
	c.Organization, c.Budget, c.Currency, c.PerGPUHour = organization, organization, "USD", money.Unit
	c.Start, c.Duration, c.Amount = time.Now().Add(-time.Minute), time.Minute, amount
	return c
}

func (r *rig) call(command *busv1.Command) *busv1.Reply {
	return must(bus.Delivery.Call(r.Context(), natsadapter.Caller(r.conn), command))
}

func (r *rig) add(request *ebbv1.CreateDestinationRequest) {
	r.call(&busv1.Command{Kind: &busv1.Command_CreateDestination{CreateDestination: request}})
}

func (r *rig) addStripe(key string) {
	r.add(&ebbv1.CreateDestinationRequest{
		Name: "stripe", Kind: ebbv1.DestinationKind_DESTINATION_KIND_STRIPE, Url: r.stripe.URL, Secret: key,
		Meter: meter, Currency: "USD", Customers: map[string]string{"vision": "cus_1"},
	})
}

func (r *rig) update(request *ebbv1.UpdateDestinationRequest) {
	r.call(&busv1.Command{Kind: &busv1.Command_UpdateDestination{UpdateDestination: request}})
}

func (r *rig) resend(force bool) {
	r.call(&busv1.Command{
		Kind: &busv1.Command_ResendDeliveries{
			ResendDeliveries: &ebbv1.ResendDeliveriesRequest{Destination: "stripe", All: true, Force: force},
		},
	})
}

func (r *rig) destinations() map[string]*ebbv1.Destination {
	byName := map[string]*ebbv1.Destination{}
	for _, d := range r.call(&busv1.Command{Kind: &busv1.Command_ListDestinations{}}).GetDestinations().GetDestinations() {
		byName[d.GetName()] = d
	}
	return byName
}

func (r *rig) failed() []*ebbv1.Delivery {
	request := &ebbv1.ListDeliveriesRequest{State: ebbv1.DeliveryState_DELIVERY_STATE_FAILED, PageSize: 100}
	return r.call(&busv1.Command{Kind: &busv1.Command_ListDeliveries{ListDeliveries: request}}).GetDeliveries().GetDeliveries()
}

func (r *rig) until(condition func() bool) {
	r.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(10*time.Millisecond); !condition(); <-ticks {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting, with %v and %v", r.destinations(), r.failed())
		}
	}
}

func (r *rig) settle(name string, sent, failed uint64) {
	r.Helper()
	r.until(func() bool {
		d := r.destinations()[name]
		return d.GetSent() == sent && d.GetFailed() == failed && d.GetPending() == 0
	})
}

func (r *rig) billedOnce(amounts ...int64) {
	r.Helper()
	want := map[int64]int{}
	for _, amount := range amounts {
		want[amount] = 1
	}
	if got := r.stripe.bill(); !maps.Equal(got, want) {
		r.Fatalf("Stripe has counted %v, want %v", got, want)
	}
}

// A skippingClock is the machine's, but for the time that a test has skipped.
type skippingClock struct {
	port.Clock
	skipped *atomic.Int64
}

func (r *rig) clock() port.Clock { return skippingClock{clock.System, &r.skipped} }

func (c skippingClock) Wall() time.Time { return c.Clock.Wall().Add(time.Duration(c.skipped.Load())) }

func (c skippingClock) SinceBoot() time.Duration {
	return c.Clock.SinceBoot() + time.Duration(c.skipped.Load())
}
