package courier

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// writeTimeout is how long a record may take, even when the courier is stopping.
const writeTimeout = 5 * time.Second

// recorder is a Watermill Publisher that writes outcomes to the log, in batches. If a crash loses
// some, their events are sent again under the same ids.
type recorder struct {
	caller      bus.Caller
	destination event.DestinationSet

	// turn guards the rest. It is held during a write, and simulated time stops for a wait on a mutex.
	turn      chan struct{}
	unwritten map[event.Place]event.Delivery
	claims    map[event.Place]event.Delivery // the unsettled of a claim, as they truly stand
	claimedAt time.Time                      // zero for a destination that needs no claims
	trying    event.Place                    // where a try is under way, whose outcome is not noted
	released  bool
	failure   error // of a write, which ends the courier
}

func (r *recorder) lock() (unlock func()) {
	r.turn <- struct{}{}
	return func() { <-r.turn }
}

func (r *recorder) Publish(topic string, messages ...*message.Message) error {
	for _, msg := range messages {
		p := parcelOf(msg)
		if topic == poisonTopic {
			p.State = event.DeliveryFailed
		}
		r.note(p)
	}
	return nil
}

// Close has nothing to do: the courier has the last word, with release.
func (r *recorder) Close() error { return nil }

// begin reports whether a try may be made.
func (r *recorder) begin(p *parcel) bool {
	defer r.lock()()
	r.trying = p.Place
	return !r.released
}

func (r *recorder) note(p *parcel) {
	defer r.lock()()
	r.unwritten[p.Place], r.trying = p.claimed(r.claimedAt), event.Place{}
	delete(r.claims, p.Place)
	if p.State == event.DeliveryPending && !r.claimedAt.IsZero() {
		r.claims[p.Place] = p.Delivery
	}
}

// claim records that a batch may be on its way from now on, before any of it is. So after a crash
// it is known whether Stripe would still notice a repeat.
func (r *recorder) claim(ctx context.Context, batch []*parcel, now time.Time) error {
	defer r.lock()()
	r.claimedAt = now
	for _, p := range batch {
		r.unwritten[p.Place], r.claims[p.Place] = p.claimed(now), p.Delivery
	}
	return r.write(ctx, "")
}

// release writes the last record, which takes back the claim on what is known not to have arrived.
func (r *recorder) release(ctx context.Context, gone string) error {
	defer r.lock()()
	r.released = true
	delete(r.claims, r.trying)
	maps.Copy(r.unwritten, r.claims)
	return r.write(ctx, gone)
}

func (r *recorder) full() bool {
	defer r.lock()()
	return len(r.unwritten) >= batchSize
}

func (r *recorder) flush(ctx context.Context) error {
	defer r.lock()()
	if r.failure != nil || ctx.Err() != nil { // release writes what is left
		return r.failure
	}
	return r.write(ctx, "")
}

func (r *recorder) write(ctx context.Context, gone string) error {
	if len(r.unwritten) == 0 && gone == "" {
		return nil
	}
	// A write that was cut short may have landed, and the next would then be refused as a repeat.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	deliveries := slices.SortedFunc(maps.Values(r.unwritten), func(a, b event.Delivery) int {
		return a.Compare(b.Place)
	})
	_, err := bus.Delivery.Call(ctx, r.caller,
		&busv1.Command{Kind: &busv1.Command_CourierReport{CourierReport: &busv1.CourierReport{
			Destination: r.destination.Name, Revision: r.destination.Revision,
			Deliveries: codec.Each(deliveries, codec.EncodeDelivery), Gone: gone,
		}}})
	if err == nil {
		clear(r.unwritten)
	}
	r.failure = err
	return err
}
