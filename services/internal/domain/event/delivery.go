package event

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A DestinationKind says how a destination is spoken to. Kinds are numbered as in the API.
type DestinationKind uint8

// The kinds of destination.
const (
	ToWebhook DestinationKind = iota + 1
	ToStripe
	ToEmail
)

// A Topic is a family of events that can be delivered. Topics are numbered as in the API.
type Topic uint8

// The topics.
const (
	TopicCharges Topic = iota + 1
	TopicInvoices
	TopicJobs
	TopicNotifications
)

// A Subscription covers a topic's events in the commits after a position.
type Subscription struct {
	Topic Topic
	After uint64
}

// A Customer is what Stripe calls an organization.
type Customer struct {
	Organization work.BudgetID
	ID           string
}

// NoCustomer is the id of an organization that is not billed through Stripe.
const NoCustomer = "none"

// DestinationSet adds a destination, or replaces its settings and enables it.
type DestinationSet struct {
	Name          string
	Revision      uint64
	Kind          DestinationKind
	Origin        string
	Subscriptions []Subscription
	From          string // the sender of email
	Meter         string
	Currency      string
	Customers     []Customer // by organization
	SuspectBefore time.Time  // what was committed earlier may have been sent without a record
	Actor         string
}

// DestinationRemoved gives up a destination, with its pending and failed deliveries.
type DestinationRemoved struct{ Name, Actor string }

// DestinationDisabled stops a destination's deliveries until it is set again.
type DestinationDisabled struct{ Name, Reason string }

// A Place is where an event is in the log.
type Place struct {
	Position uint64
	Index    uint32
}

// Compare orders places as the log does.
func (p Place) Compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Position, q.Position), cmp.Compare(p.Index, q.Index))
}

// A DeliveryState says what has become of a delivery. States are numbered as in the API.
type DeliveryState uint8

// The states of a delivery.
const (
	DeliveryPending DeliveryState = iota + 1
	DeliverySent
	DeliveryFailed
	DeliveryDismissed
)

// A Delivery is one event on its way to one destination.
type Delivery struct {
	Place
	Digest     uint64 // the start of its commit's hash
	Type       string
	Subject    string
	State      DeliveryState
	Tries      int
	Reason     string
	DoubtSince time.Time  // from when Stripe may have had it without saying so
	Entry      MeterEntry // zero for a webhook, and until it has been decided
}

// A MeterEntry is what Stripe is sent for a charge.
type MeterEntry struct {
	Meter    string
	Customer string
	Amount   money.Micros // of the charge
	Value    money.Micros // of the meter event; zero is not sent
	Month    rating.Month // in UTC, in which the value counts; 0 if that is not known
}

// Credit returns what the entry adds to the customer's credit. It is negative when credit is taken off a charge.
func (e MeterEntry) Credit() money.Micros { return e.Value - e.Amount }

// ID is the same however often the log is replayed, and differs for what another cluster, or a
// restored one, has at that place.
//
// It consists of the event's position and index in the log, followed by the start of that commit's hash.
func (d Delivery) ID() string { return fmt.Sprintf("ebb_%d_%d_%016x", d.Position, d.Index, d.Digest) }

// DeliveriesRecorded says what has become of some deliveries.
type DeliveriesRecorded struct {
	Destination string
	Deliveries  []Delivery
}

// DeliveriesResent makes failed deliveries pending again.
type DeliveriesResent struct {
	Destination string
	Places      []Place
	Forced      bool // the actor vouches that Stripe does not have them
	Actor       string
}

// DeliveriesDismissed gives up failed deliveries.
type DeliveriesDismissed struct {
	Destination string
	Places      []Place
	Actor       string
}

// DeliveriesSwitched says who paused or resumed deliveries.
type DeliveriesSwitched struct {
	On    bool
	Actor string
}

func (DestinationSet) event()      {}
func (DestinationRemoved) event()  {}
func (DestinationDisabled) event() {}
func (DeliveriesRecorded) event()  {}
func (DeliveriesResent) event()    {}
func (DeliveriesDismissed) event() {}
func (DeliveriesSwitched) event()  {}
