package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/vault"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

func (s *service) describe(ctx context.Context, name string) (*ebbv1.Destination, error) {
	d, err := s.Destination(name)
	if err != nil {
		return nil, err
	}
	position, switchErr := s.vault.Switch(ctx)
	address, addressErr := s.vault.Address(ctx, d.Revision)
	if err := cmp.Or(switchErr, addressErr); err != nil {
		return nil, unavailable(err)
	}
	pending := d.Deliveries(event.DeliveryPending)
	described := &ebbv1.Destination{
		Name: d.Name, Kind: ebbv1.DestinationKind(d.Kind), Origin: d.Origin, Meter: d.Meter, Currency: d.Currency,
		Topics:    codec.Each(d.Subscriptions, func(s event.Subscription) ebbv1.Topic { return ebbv1.Topic(s.Topic) }),
		Customers: map[string]string{}, State: ebbv1.DestinationState_DESTINATION_STATE_ACTIVE, Reason: d.Disabled,
		Sent: d.Sent, Pending: uint64(len(pending)), Failed: uint64(len(d.Open) - len(pending)),
		CreditMicros: encodeCredits(d.Credits), From: d.From,
	}
	for _, customer := range d.Customers {
		described.Customers[s.Paths()[customer.Organization]] = customer.ID
	}
	if len(pending) > 0 {
		described.Reason = cmp.Or(d.Disabled, pending[0].Reason)
	}
	switch {
	case address.URL == "":
		described.State = ebbv1.DestinationState_DESTINATION_STATE_NEEDS_SECRET
	case d.Disabled != "":
		described.State = ebbv1.DestinationState_DESTINATION_STATE_DISABLED
	case position != vault.On:
		described.State = ebbv1.DestinationState_DESTINATION_STATE_PAUSED
	case described.GetFailed() >= core.MaxFailed:
		described.State = ebbv1.DestinationState_DESTINATION_STATE_FULL
	}
	return described, nil
}

func (s *service) listDestinations(ctx context.Context) (*busv1.Reply, error) {
	position, err := s.vault.Switch(ctx)
	list := &ebbv1.ListDestinationsResponse{
		Paused: position == vault.Off || (position == vault.Unset && len(s.Destinations()) > 0),
	}
	for _, d := range s.Destinations() {
		described, err := s.describe(ctx, d.Name)
		if err != nil {
			return nil, err
		}
		list.Destinations = append(list.Destinations, described)
	}
	return &busv1.Reply{Kind: &busv1.Reply_Destinations{Destinations: list}}, unavailable(err)
}

// A listed record has a destination, and a place in the list.
type listed struct {
	core.Record
	destination string
}

func newestFirst(a, b listed) int {
	return cmp.Or(b.Compare(a.Place), cmp.Compare(a.destination, b.destination))
}

// pageToken names the last delivery of a page.
const pageToken = "%d-%d-%s"

// listDeliveries takes a page size that the gateway has bounded.
func (s *service) listDeliveries(r *ebbv1.ListDeliveriesRequest) (*busv1.Reply, error) {
	destinations := s.Destinations()
	if r.GetDestination() != "" {
		d, err := s.Destination(r.GetDestination())
		if err != nil {
			return nil, err
		}
		destinations = []*core.Destination{d}
	}
	var last listed
	if _, err := fmt.Sscanf(r.GetPageToken(), pageToken, &last.Position, &last.Index, &last.destination); err != nil &&
		r.GetPageToken() != "" {
		return nil, refusal.Invalid.Errorf("page_token is %.40q, expected the next_page_token of an earlier page",
			r.GetPageToken())
	}
	var found []listed
	for _, d := range destinations {
		for _, record := range slices.Concat(d.Open, d.Recent) {
			l := listed{record, d.Name}
			if (r.GetState() == 0 || r.GetState() == ebbv1.DeliveryState(l.State)) &&
				(last.destination == "" || newestFirst(last, l) < 0) {
				found = append(found, l)
			}
		}
	}
	slices.SortFunc(found, newestFirst)
	page := &ebbv1.ListDeliveriesResponse{}
	if size := max(1, int(r.GetPageSize())); len(found) > size {
		found, last = found[:size], found[size-1]
		page.NextPageToken = fmt.Sprintf(pageToken, last.Position, last.Index, last.destination)
	}
	page.Deliveries = codec.Each(found, func(l listed) *ebbv1.Delivery {
		return &ebbv1.Delivery{
			Id: l.ID(), Destination: l.destination, Type: l.Type, Subject: l.Subject,
			State: ebbv1.DeliveryState(l.State),
			Tries: uint32(l.Tries), Reason: l.Reason, DoubtTime: codec.EncodeTime(l.DoubtSince),
			UpdateTime: codec.EncodeTime(l.UpdatedAt), MeterEntry: codec.EncodeMeterEntry(l.Entry),
		}
	})
	return &busv1.Reply{Kind: &busv1.Reply_Deliveries{Deliveries: page}}, nil
}
