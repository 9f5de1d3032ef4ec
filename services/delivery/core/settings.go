package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const maxDestinations = 32

// No refusal repeats a value that fails these, since it may be a secret in the wrong place.
var (
	validName     = lazy.Regexp(`^[a-z0-9][a-z0-9-]{0,39}$`)
	validMeter    = lazy.Regexp(`^[\w.-]{1,100}$`)
	validCurrency = lazy.Regexp(`^[A-Z]{3}$`)
	validCustomer = lazy.Regexp(`^(cus_\w{1,100}|` + event.NoCustomer + `|)$`)
	likeASecret   = lazy.Regexp(`^(sk|rk)_(live|test)_|^whsec_`)
)

// A Change is what an admin says of a destination. What is left out stays as it is.
type Change struct {
	Name      string
	Origin    string
	From      string
	Topics    []event.Topic
	Meter     string
	Customers map[string]string // by the organization's name; an empty id forgets it
	Head      uint64            // the end of the log
	Actor     string
}

// An Addition is a Change with what cannot be changed later.
type Addition struct {
	Change
	Kind     event.DestinationKind
	Currency string
	After    uint64 // where in the log it starts
}

// Add returns the event that would add a destination, for Decide.
func (c *Core) Add(now time.Time, a Addition) (event.DestinationSet, error) {
	set := event.DestinationSet{Name: a.Name, Kind: a.Kind, Currency: a.Currency}
	switch {
	case !validName().MatchString(a.Name):
		return set, refusal.Invalid.Errorf("a destination's name has up to 40 small letters, digits and hyphens")
	case c.destinations[a.Name] != nil:
		return set, refusal.Unfit.Errorf("there is a destination %s already; ebb destination update changes it", a.Name)
	case len(c.destinations) >= maxDestinations:
		return set, refusal.Full.Errorf("the cluster has its limit of %d destinations", maxDestinations)
	case a.Kind == event.ToEmail && c.sendsEmail():
		return set, refusal.Unfit.Errorf("the cluster has an email destination already; ebb destination update changes it")
	case a.After > a.Head:
		return set, refusal.Invalid.Errorf("after_position is %d, expected at most %d, the end of the log",
			a.After, a.Head)
	}
	topics := []event.Topic{event.TopicCharges, event.TopicInvoices, event.TopicJobs}
	if a.Kind == event.ToStripe {
		topics = topics[:1]
		if c.hadStripe && a.After < a.Head {
			set.SuspectBefore = now
		}
	}
	if a.Kind == event.ToEmail {
		topics = []event.Topic{event.TopicNotifications}
	}
	if len(a.Topics) == 0 {
		a.Topics = topics
	}
	return c.revise(set, a.Change, a.After)
}

// Update returns the event that would change a destination, for Decide. One that is restored has
// been served by another installation, whose last records the log may lack.
func (c *Core) Update(now time.Time, d *Destination, change Change, restored bool) (event.DestinationSet, error) {
	set := d.DestinationSet
	if restored && d.Kind == event.ToStripe {
		set.SuspectBefore = now
	}
	return c.revise(set, change, change.Head)
}

func (c *Core) revise(set event.DestinationSet, change Change, after uint64) (_ event.DestinationSet, err error) {
	set.Revision, set.Actor, set.From = c.revision+1, change.Actor, cmp.Or(change.From, set.From)
	set.Origin, set.Meter = cmp.Or(change.Origin, set.Origin), cmp.Or(change.Meter, set.Meter)
	if len(change.Topics) > 0 {
		set.Subscriptions = subscribe(set.Subscriptions, change.Topics, after)
	}
	if set.Customers, err = c.customers(set.Customers, change.Customers); err != nil {
		return set, err
	}
	return set, check(set)
}

// subscribe keeps the start of each topic that had one.
func subscribe(old []event.Subscription, topics []event.Topic, after uint64) (subscriptions []event.Subscription) {
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		next := event.Subscription{Topic: topic, After: after}
		if i := slices.IndexFunc(old, func(s event.Subscription) bool { return s.Topic == topic }); i >= 0 {
			next = old[i]
		}
		subscriptions = append(subscriptions, next)
	}
	return subscriptions
}

func (c *Core) customers(old []event.Customer, changes map[string]string) (customers []event.Customer, _ error) {
	ids := map[work.BudgetID]string{}
	for _, customer := range old {
		ids[customer.Organization] = customer.ID
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		organization := c.organization(name)
		switch {
		case organization == 0:
			return nil, refusal.Unfit.Errorf("a customer is given for %.80q, which is not a top-level budget", name)
		case !validCustomer().MatchString(changes[name]):
			return nil, refusal.Invalid.Errorf("the customer of %s should be an id such as cus_Nff9rFeUfN, or %s",
				name, event.NoCustomer)
		}
		ids[organization] = changes[name]
	}
	for _, organization := range slices.Sorted(maps.Keys(ids)) {
		if ids[organization] != "" {
			customers = append(customers, event.Customer{Organization: organization, ID: ids[organization]})
		}
	}
	return customers, nil
}

// organization also finds one that has been removed, whose last charges may yet need a customer.
func (c *Core) organization(name string) (last work.BudgetID) {
	for id, path := range c.paths {
		if path == name && !strings.Contains(path, "/") {
			last = max(last, id)
		}
	}
	return cmp.Or(c.current[name], last)
}

func check(set event.DestinationSet) error {
	first, last := set.Subscriptions[0].Topic, set.Subscriptions[len(set.Subscriptions)-1].Topic
	switch stripe, email := set.Kind == event.ToStripe, set.Kind == event.ToEmail; {
	case email && (first != event.TopicNotifications || last != first):
		return refusal.Invalid.Errorf("an email destination is sent only notifications")
	case email && !config.IsAddress(set.From):
		return refusal.Invalid.Errorf("from should be the sender's address, such as ebb@example.org")
	case !email && set.From != "":
		return refusal.Invalid.Errorf("only an email destination has a sender")
	case !email && (first < event.TopicCharges || last > event.TopicJobs):
		return refusal.Invalid.Errorf("the topics are charges, invoices and jobs")
	case !stripe && (set.Meter != "" || set.Currency != "" || len(set.Customers) > 0):
		return refusal.Invalid.Errorf("only Stripe has a meter, a currency and customers")
	case stripe && last != event.TopicCharges:
		return refusal.Invalid.Errorf("Stripe is sent charges alone")
	case stripe && (!validMeter().MatchString(set.Meter) || likeASecret().MatchString(set.Meter)):
		return refusal.Invalid.Errorf("meter should be the event name of a meter at Stripe, such as ebb_charges")
	case stripe && !validCurrency().MatchString(set.Currency):
		return refusal.Invalid.Errorf("currency should be that of the meter's price, such as USD")
	}
	return nil
}
