package delivery

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/courier"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/vault"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
)

// restartDelay follows a courier that the log has failed.
const restartDelay = 3 * time.Second

// The dispatcher keeps a courier running for each destination that can be served. It folds the log
// for itself, so that it acts only on what has been committed.
type dispatcher struct {
	*Deliveries
	vault  *vault.Vault
	state  *core.Core
	read   events.Position
	paths  atomic.Pointer[map[work.BudgetID]string]
	rounds map[string]*round
	ended  chan struct{} // a courier has ended
	stale  bool          // some couriers may have to be started
}

// A round is one run of a courier.
type round struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// newDispatcher starts from the service's snapshot, since both fold the same core.
func (d *Deliveries) newDispatcher(ctx context.Context, secrets *vault.Vault) *dispatcher {
	state, from := snapshot.Load(ctx, d.Snapshots, snapshot.Kind{Name: string(bus.Delivery)}, func() (*core.Core, snapshot.State) {
		state := core.New()
		return state, state
	})
	resumed := &dispatcher{Deliveries: d, vault: secrets, state: state, read: from.Position, rounds: map[string]*round{}, ended: make(chan struct{}, 1)}
	resumed.paths.Store(new(state.Paths()))
	return resumed
}

func (d *dispatcher) run(ctx context.Context) error {
	defer d.recallAll()
	var backoff retry.Backoff
	for {
		err := d.follow(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case shell.Unfoldable(err):
			return err
		}
		d.Logger.Warn("deliveries have lost the log, and follow it again", "error", err)
		backoff.Wait(ctx)
	}
}

func (d *dispatcher) follow(ctx context.Context) error {
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	feed := shell.Feed(following, d.Log, d.read)
	for d.stale = true; ; {
		var err error
		if d.stale {
			err = d.dispatch(ctx, feed)
		} else {
			err = d.step(ctx, feed)
		}
		if err != nil {
			return err
		}
	}
}

func (d *dispatcher) step(ctx context.Context, feed <-chan shell.Delivery) error {
	select {
	case next := <-feed:
		if err := next.Fold(d); err != nil {
			return err
		}
		d.read = next.Entry.Position
	case <-d.ended:
		for name, r := range d.rounds {
			select {
			case <-r.done:
				d.recall(name)
			default:
			}
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Apply folds an event, and recalls the couriers whose view it outdates.
func (d *dispatcher) Apply(at time.Time, e event.Event) error {
	err := d.state.Apply(at, e)
	switch e := e.(type) {
	case event.ConfigApplied:
		d.paths.Store(new(d.state.Paths()))
	case event.DestinationSet:
		d.recall(e.Name)
	case event.DestinationRemoved:
		d.recall(e.Name)
	case event.DestinationDisabled:
		d.recall(e.Name)
	case event.DeliveriesResent:
		d.recall(e.Destination)
	case event.DeliveriesDismissed:
		d.recall(e.Destination)
	case event.DeliveriesSwitched:
		d.recallAll()
	}
	return err
}

func (d *dispatcher) recall(name string) {
	if r := d.rounds[name]; r != nil {
		r.cancel()
		<-r.done
		delete(d.rounds, name)
	}
	d.stale = true
}

func (d *dispatcher) recallAll() {
	for name := range d.rounds {
		d.recall(name)
	}
	d.stale = true
}

// dispatch starts the couriers that are missing, once the last records of the old are folded.
func (d *dispatcher) dispatch(ctx context.Context, feed <-chan shell.Delivery) error {
	d.stale = false
	head, err := d.Log.Head(ctx)
	for err == nil && d.read < head {
		err = d.step(ctx, feed)
	}
	if err != nil || d.stale {
		return err
	}
	position, err := d.vault.Switch(ctx)
	if err != nil {
		return err
	}
	var inUse []uint64
	for _, to := range d.state.Destinations() {
		address, err := d.vault.Address(ctx, to.Revision)
		if err != nil {
			return err
		}
		if inUse = append(inUse, to.Revision); position == vault.On && address.URL != "" && to.Disabled == "" && d.rounds[to.Name] == nil {
			d.start(ctx, &courier.Courier{
				Destination: to.DestinationSet, Address: address, Cursor: to.Cursor, Rewrites: to.Rewrites,
				Pending: to.Deliveries(event.DeliveryPending), Failed: len(to.Deliveries(event.DeliveryFailed)),
				Path: d.path, Conn: d.Conn, Log: d.Log, Pace: d.Pace,
			})
		}
	}
	return d.vault.Sweep(ctx, d.state.Revision(), inUse)
}

func (d *dispatcher) path(id work.BudgetID) string { return (*d.paths.Load())[id] }

func (d *dispatcher) start(ctx context.Context, c *courier.Courier) {
	ctx, cancel := context.WithCancel(ctx)
	r := &round{cancel: cancel, done: make(chan struct{})}
	d.rounds[c.Destination.Name] = r
	go func() {
		if err := c.Run(ctx); err != nil && ctx.Err() == nil {
			d.Logger.Warn("a destination's deliveries start afresh from the log", "destination", c.Destination.Name, "error", err)
			retry.Sleep(ctx, restartDelay)
		}
		close(r.done)
		select {
		case d.ended <- struct{}{}:
		default:
		}
	}()
}
