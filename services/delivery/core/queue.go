package core

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// A Report is what a courier has to say.
type Report struct {
	Destination string
	Revision    uint64 // of the settings that it works with
	Deliveries  []event.Delivery
	Gone        string // why the destination must be disabled, if it must
}

// Record decides a courier's report.
func (c *Core) Record(now time.Time, r Report) error {
	d, err := c.Destination(r.Destination)
	if err != nil || r.Revision < d.FirstRevision {
		return refusal.NotFound.Errorf("destination %s has been removed", r.Destination)
	}
	if err := d.admits(r.Deliveries); err != nil {
		return refusal.Stale.Errorf("%v", err)
	}
	if len(r.Deliveries) > 0 {
		err = c.Decide(now, event.DeliveriesRecorded{Destination: d.Name, Deliveries: r.Deliveries})
	}
	if err == nil && r.Gone != "" && r.Revision == d.Revision {
		err = c.Decide(now, event.DestinationDisabled{Name: d.Name, Reason: r.Gone})
	}
	return err
}

// A Choice is some of a destination's failed deliveries, or all of them.
type Choice struct {
	Destination string
	IDs         []string
	All         bool
}

// Resend makes failed deliveries pending again. Without force it withholds the unconfirmed.
func (c *Core) Resend(now time.Time, choice Choice, force bool, actor string) (resent, withheld int, err error) {
	chosen, err := c.choose(choice)
	if err != nil {
		return 0, 0, err
	}
	var places []event.Place
	for _, d := range chosen {
		switch {
		case force || !Unconfirmed(d, now):
			places = append(places, d.Place)
		case !choice.All:
			return 0, 0, refusal.Unfit.Errorf(
				"Stripe may have %s already, and would no longer notice a repeat; look for it there, then dismiss it or resend it with --force", d.ID())
		}
	}
	if len(places) > 0 {
		err = c.Decide(now, event.DeliveriesResent{
			Destination: choice.Destination, Places: places, Forced: force, Actor: actor,
		})
	}
	return len(places), len(chosen) - len(places), err
}

// Dismiss gives up failed deliveries, and says how many.
func (c *Core) Dismiss(now time.Time, choice Choice, actor string) (int, error) {
	chosen, err := c.choose(choice)
	if len(chosen) == 0 {
		return 0, err
	}
	dismissed := event.DeliveriesDismissed{Destination: choice.Destination, Actor: actor}
	for _, d := range chosen {
		dismissed.Places = append(dismissed.Places, d.Place)
	}
	return len(chosen), c.Decide(now, dismissed)
}

func (c *Core) choose(choice Choice) ([]event.Delivery, error) {
	d, err := c.Destination(choice.Destination)
	if err != nil {
		return nil, err
	}
	if choice.All == (len(choice.IDs) > 0) {
		return nil, refusal.Invalid.Errorf("give either the ids of failed deliveries or --all")
	}
	failed, found := d.Deliveries(event.DeliveryFailed), map[string]bool{}
	if choice.All {
		return failed, nil
	}
	for _, id := range choice.IDs {
		found[id] = false
	}
	failed = slices.DeleteFunc(failed, func(d event.Delivery) bool {
		_, wanted := found[d.ID()]
		found[d.ID()] = true
		return !wanted
	})
	for _, id := range choice.IDs {
		if !found[id] {
			return nil, refusal.NotFound.Errorf(
				"%.60q is not a failed delivery of %s; ebb deliveries --failed shows them", id, d.Name)
		}
	}
	return failed, nil
}
