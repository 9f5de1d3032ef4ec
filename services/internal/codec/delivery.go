package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeDeliveryEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.DestinationSet:
		return &ebbv1.Event{Kind: &ebbv1.Event_DestinationSet{DestinationSet: EncodeDestination(e)}}
	case event.DestinationRemoved:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_DestinationRemoved{
				DestinationRemoved: &ebbv1.DestinationRemoved{Name: e.Name, Actor: e.Actor},
			},
		}
	case event.DestinationDisabled:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_DestinationDisabled{
				DestinationDisabled: &ebbv1.DestinationDisabled{Name: e.Name, Reason: e.Reason},
			},
		}
	case event.DeliveriesRecorded:
		return &ebbv1.Event{Kind: &ebbv1.Event_DeliveriesRecorded{DeliveriesRecorded: &ebbv1.DeliveriesRecorded{
			Destination: e.Destination, Deliveries: Each(e.Deliveries, EncodeDelivery),
		}}}
	case event.DeliveriesResent:
		return &ebbv1.Event{Kind: &ebbv1.Event_DeliveriesResent{DeliveriesResent: &ebbv1.DeliveriesResent{
			Destination: e.Destination, Places: Each(e.Places, EncodeEventPlace), Forced: e.Forced, Actor: e.Actor,
		}}}
	case event.DeliveriesDismissed:
		return &ebbv1.Event{Kind: &ebbv1.Event_DeliveriesDismissed{DeliveriesDismissed: &ebbv1.DeliveriesDismissed{
			Destination: e.Destination, Places: Each(e.Places, EncodeEventPlace), Actor: e.Actor,
		}}}
	case event.DeliveriesSwitched:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_DeliveriesSwitched{
				DeliveriesSwitched: &ebbv1.DeliveriesSwitched{On: e.On, Actor: e.Actor},
			},
		}
	}
	return nil
}

func decodeDeliveryEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_DestinationSet:
		return DecodeDestination(kind.DestinationSet)
	case *ebbv1.Event_DestinationRemoved:
		e := kind.DestinationRemoved
		return event.DestinationRemoved{Name: e.GetName(), Actor: e.GetActor()}
	case *ebbv1.Event_DestinationDisabled:
		e := kind.DestinationDisabled
		return event.DestinationDisabled{Name: e.GetName(), Reason: e.GetReason()}
	case *ebbv1.Event_DeliveriesRecorded:
		e := kind.DeliveriesRecorded
		return event.DeliveriesRecorded{
			Destination: e.GetDestination(), Deliveries: Each(e.GetDeliveries(), DecodeDelivery),
		}
	case *ebbv1.Event_DeliveriesResent:
		e := kind.DeliveriesResent
		return event.DeliveriesResent{
			Destination: e.GetDestination(), Places: Each(e.GetPlaces(), DecodeEventPlace), Forced: e.GetForced(),
			Actor: e.GetActor(),
		}
	case *ebbv1.Event_DeliveriesDismissed:
		e := kind.DeliveriesDismissed
		return event.DeliveriesDismissed{
			Destination: e.GetDestination(), Places: Each(e.GetPlaces(), DecodeEventPlace), Actor: e.GetActor(),
		}
	case *ebbv1.Event_DeliveriesSwitched:
		e := kind.DeliveriesSwitched
		return event.DeliveriesSwitched{On: e.GetOn(), Actor: e.GetActor()}
	}
	return nil
}

// EncodeDestination returns the protobuf form of a destination's settings.
func EncodeDestination(e event.DestinationSet) *ebbv1.DestinationSet {
	return &ebbv1.DestinationSet{
		Name: e.Name, Revision: e.Revision, Kind: ebbv1.DestinationKind(e.Kind), Origin: e.Origin,
		Meter: e.Meter, Currency: e.Currency, SuspectBefore: EncodeTime(e.SuspectBefore), Actor: e.Actor, From: e.From,
		Subscriptions: Each(e.Subscriptions, func(s event.Subscription) *ebbv1.TopicSubscription {
			return &ebbv1.TopicSubscription{Topic: ebbv1.Topic(s.Topic), AfterPosition: s.After}
		}),
		Customers: Each(e.Customers, func(c event.Customer) *ebbv1.StripeCustomer {
			return &ebbv1.StripeCustomer{Organization: uint32(c.Organization), Customer: c.ID}
		}),
	}
}

// DecodeDestination returns the plain form of a destination's settings.
func DecodeDestination(e *ebbv1.DestinationSet) event.DestinationSet {
	return event.DestinationSet{
		Name: e.GetName(), Revision: e.GetRevision(), Kind: event.DestinationKind(e.GetKind()), Origin: e.GetOrigin(),
		Meter: e.GetMeter(), Currency: e.GetCurrency(), SuspectBefore: DecodeTime(e.GetSuspectBefore()),
		Actor: e.GetActor(), From: e.GetFrom(),
		Subscriptions: Each(e.GetSubscriptions(), func(s *ebbv1.TopicSubscription) event.Subscription {
			return event.Subscription{Topic: event.Topic(s.GetTopic()), After: s.GetAfterPosition()}
		}),
		Customers: Each(e.GetCustomers(), func(c *ebbv1.StripeCustomer) event.Customer {
			return event.Customer{Organization: work.BudgetID(c.GetOrganization()), ID: c.GetCustomer()}
		}),
	}
}

// EncodeDelivery returns the protobuf form of a delivery, as the log holds it.
func EncodeDelivery(d event.Delivery) *ebbv1.DeliveryRecord {
	return &ebbv1.DeliveryRecord{
		Place: EncodeEventPlace(d.Place), Digest: d.Digest, Type: d.Type, Subject: d.Subject,
		State: ebbv1.DeliveryState(d.State), Tries: uint32(d.Tries), Reason: d.Reason,
		DoubtTime: EncodeTime(d.DoubtSince), MeterEntry: EncodeMeterEntry(d.Entry),
	}
}

// DecodeDelivery returns the plain form of a delivery.
func DecodeDelivery(d *ebbv1.DeliveryRecord) event.Delivery {
	return event.Delivery{
		Place: DecodeEventPlace(d.GetPlace()), Digest: d.GetDigest(), Type: d.GetType(), Subject: d.GetSubject(),
		State: event.DeliveryState(d.GetState()), Tries: int(d.GetTries()), Reason: d.GetReason(),
		DoubtSince: DecodeTime(d.GetDoubtTime()), Entry: decodeMeterEntry(d.GetMeterEntry()),
	}
}

// EncodeMeterEntry returns the protobuf form of what Stripe is sent for a charge, or nil if there is no entry.
func EncodeMeterEntry(e event.MeterEntry) *ebbv1.MeterEntry {
	if e == (event.MeterEntry{}) {
		return nil
	}
	encoded := &ebbv1.MeterEntry{
		Meter: e.Meter, Customer: e.Customer, AmountMicros: int64(e.Amount), ValueMicros: int64(e.Value),
	}
	if e.Month != 0 {
		encoded.Month = e.Month.String()
	}
	return encoded
}

func decodeMeterEntry(e *ebbv1.MeterEntry) event.MeterEntry {
	month, _ := rating.ParseMonth(e.GetMonth()) // 0 if it is not known
	return event.MeterEntry{
		Meter: e.GetMeter(), Customer: e.GetCustomer(), Month: month,
		Amount: money.Micros(e.GetAmountMicros()), Value: money.Micros(e.GetValueMicros()),
	}
}

// EncodeEventPlace returns the protobuf form of a place in the log.
func EncodeEventPlace(p event.Place) *ebbv1.EventPlace {
	return &ebbv1.EventPlace{Position: p.Position, Index: p.Index}
}

// DecodeEventPlace returns the plain form of a place in the log.
func DecodeEventPlace(p *ebbv1.EventPlace) event.Place {
	return event.Place{Position: p.GetPosition(), Index: p.GetIndex()}
}
