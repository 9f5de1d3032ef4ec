// Package core holds the delivery service's logic, and does no I/O. It keeps track of the destinations, and of what has
// been sent to each one.
package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/delivery/core/notifier"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Core is the state of deliveries.
type Core struct {
	Notifier *notifier.Notifier

	destinations map[string]*Destination
	revision     uint64
	hadStripe    bool
	paths        map[work.BudgetID]string // of every budget that there has been; replaced, never changed
	current      map[string]work.BudgetID // the organizations of the config in force
	decided      []event.Event
}

// New returns the core as of an empty log.
func New() *Core {
	return &Core{Notifier: notifier.New(), destinations: map[string]*Destination{}, paths: map[work.BudgetID]string{}}
}

// Apply folds one event that was committed at a time.
func (c *Core) Apply(at time.Time, e event.Event) error {
	c.Notifier.Apply(at, e)
	switch e := e.(type) {
	case event.ConfigApplied:
		c.paths, c.current = maps.Clone(c.paths), map[string]work.BudgetID{}
		for _, b := range e.Config.Budgets {
			c.paths[b.ID] = b.Path
			if b.Parent == 0 {
				c.current[b.Path] = b.ID
			}
		}
	case event.DestinationSet:
		if c.destinations[e.Name] == nil {
			c.destinations[e.Name] = &Destination{FirstRevision: e.Revision, Balances: NewBalances()}
		}
		c.destinations[e.Name].set(e)
		c.revision, c.hadStripe = e.Revision, c.hadStripe || e.Kind == event.ToStripe
		c.Notifier.Enabled = c.sendsEmail()
	case event.LogRepaired:
		for _, d := range c.destinations {
			d.noteRepair(at, e)
		}
	case event.DestinationRemoved:
		delete(c.destinations, e.Name)
		c.Notifier.Enabled = c.sendsEmail()
	case event.DestinationDisabled:
		return c.change(e.Name, func(d *Destination) error {
			d.Disabled = e.Reason
			return nil
		})
	case event.DeliveriesRecorded:
		return c.change(e.Destination, func(d *Destination) error { return d.record(at, e.Deliveries) })
	case event.DeliveriesResent:
		return c.change(e.Destination, func(d *Destination) error { return d.resend(at, e.Places, e.Forced) })
	case event.DeliveriesDismissed:
		return c.change(e.Destination, func(d *Destination) error { return d.dismiss(at, e.Places) })
	}
	return nil
}

func (c *Core) sendsEmail() bool {
	return slices.ContainsFunc(c.Destinations(), func(d *Destination) bool { return d.Kind == event.ToEmail })
}

func (c *Core) change(name string, change func(*Destination) error) error {
	d, err := c.Destination(name)
	if err == nil {
		err = change(d)
	}
	if err != nil {
		return fmt.Errorf("destination %s: %w", name, err)
	}
	return nil
}

// Destination returns the one with a name.
func (c *Core) Destination(name string) (*Destination, error) {
	if d := c.destinations[name]; d != nil {
		return d, nil
	}
	return nil, refusal.NotFound.Errorf("no destination has that name; ebb destination list shows the names") // it may be a secret, so it is not repeated
}

// Destinations returns all of them, by name.
func (c *Core) Destinations() []*Destination {
	var all []*Destination
	for _, name := range slices.Sorted(maps.Keys(c.destinations)) {
		all = append(all, c.destinations[name])
	}
	return all
}

// Revision returns that of the last settings of any destination.
func (c *Core) Revision() uint64 { return c.revision }

// Paths returns the last path of every budget that there has been. The map is never changed.
func (c *Core) Paths() map[work.BudgetID]string { return c.paths }

// Decide applies an event, and keeps it for the next commit.
func (c *Core) Decide(now time.Time, e event.Event) error {
	if err := c.Apply(now, e); err != nil {
		return err
	}
	c.decided = append(c.decided, e)
	return nil
}

// Decided hands over the events since the last call.
func (c *Core) Decided() []event.Event {
	decided := c.decided
	c.decided = nil
	return decided
}
