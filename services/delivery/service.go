package delivery

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/email"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/stripe"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/vault"
	"github.com/ebb-scheduler/ebb/services/delivery/internal/webhook"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

const commandTimeout = 5 * time.Second

// service fits the core and the vault to the shell.
type service struct {
	State
	log   port.LogReader
	vault *vault.Vault
}

// Due is at once while emails wait to be recorded. Otherwise only commands wake it.
func (s *service) Due() time.Time {
	if len(s.Notifier.Due()) > 0 {
		return time.Unix(1, 0)
	}
	return time.Time{}
}

func (s *service) Wake(_ context.Context, now time.Time, _ uint64) ([]event.Event, error) {
	for _, raised := range s.Notifier.Due() {
		if err := s.Decide(now, raised); err != nil {
			return nil, err
		}
	}
	return s.Decided(), nil
}

func (s *service) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	reply, actor := &busv1.Reply{}, command.GetActor()
	var destination *ebbv1.Destination
	var err error
	switch kind := command.GetKind().(type) {
	case *busv1.Command_CreateDestination:
		destination, err = s.create(ctx, now, kind.CreateDestination, actor)
	case *busv1.Command_UpdateDestination:
		destination, err = s.update(ctx, now, kind.UpdateDestination, actor)
	case *busv1.Command_DeleteDestination:
		destination, err = s.remove(ctx, now, kind.DeleteDestination, actor)
	case *busv1.Command_SwitchDeliveries:
		err = s.turn(ctx, now, kind.SwitchDeliveries, actor)
		if err == nil {
			reply, err = s.listDestinations(ctx)
		}
	case *busv1.Command_ListDestinations:
		reply, err = s.listDestinations(ctx)
	case *busv1.Command_ListDeliveries:
		reply, err = s.listDeliveries(kind.ListDeliveries)
	case *busv1.Command_ResendDeliveries:
		r, resent, withheld := kind.ResendDeliveries, 0, 0
		resent, withheld, err = s.Resend(now,
			core.Choice{Destination: r.GetDestination(), IDs: r.GetIds(), All: r.GetAll()}, r.GetForce(), actor)
		reply.Kind = &busv1.Reply_Resent{
			Resent: &ebbv1.ResendDeliveriesResponse{Resent: uint32(resent), Withheld: uint32(withheld)},
		}
	case *busv1.Command_DismissDeliveries:
		r, dismissed := kind.DismissDeliveries, 0
		dismissed, err = s.Dismiss(now, core.Choice{Destination: r.GetDestination(), IDs: r.GetIds(), All: r.GetAll()},
			actor)
		reply.Kind = &busv1.Reply_Dismissed{Dismissed: &ebbv1.DismissDeliveriesResponse{Dismissed: uint32(dismissed)}}
	case *busv1.Command_GetNotifications:
		reply = s.notifications(actor)
	case *busv1.Command_SetNotifications:
		err = s.chooseNotifications(now, actor, kind.SetNotifications)
		reply = s.notifications(actor)
	case *busv1.Command_CourierReport:
		r := kind.CourierReport
		err = s.Record(now, core.Report{
			Destination: r.GetDestination(), Revision: r.GetRevision(),
			Deliveries: codec.Each(r.GetDeliveries(), codec.DecodeDelivery), Gone: r.GetGone(),
		})
	default:
		err = refusal.Invalid.Errorf("delivery does not know this command")
	}
	if err != nil {
		return bus.Refuse(err)
	}
	if destination != nil {
		reply.Kind = &busv1.Reply_Destination{Destination: destination}
	}
	return reply
}

func (s *service) create(
	ctx context.Context, now time.Time, r *ebbv1.CreateDestinationRequest, actor string,
) (*ebbv1.Destination, error) {
	kind, made := event.ToStripe, ""
	switch r.GetKind() {
	case ebbv1.DestinationKind_DESTINATION_KIND_STRIPE:
	case ebbv1.DestinationKind_DESTINATION_KIND_WEBHOOK:
		kind = event.ToWebhook
		if r.GetSecret() == "" {
			made = webhook.NewSecret()
		}
	case ebbv1.DestinationKind_DESTINATION_KIND_EMAIL:
		kind = event.ToEmail
	default:
		return nil, refusal.Invalid.Errorf("kind should be webhook, stripe or email")
	}
	address := endpoint.Address{URL: r.GetUrl(), Secret: cmp.Or(r.GetSecret(), made)}
	change, err := s.change(ctx, r, kind, address, actor)
	if err != nil {
		return nil, err
	}
	addition := core.Addition{Change: change, Kind: kind, Currency: r.GetCurrency(), After: change.Head}
	if r.AfterPosition != nil {
		addition.After = r.GetAfterPosition()
	}
	set, err := s.Add(now, addition)
	if err != nil {
		return nil, err
	}
	// A first destination needs no resuming. A restored log that has others stays paused.
	position, err := s.vault.Switch(ctx)
	if err == nil && position == vault.Unset && len(s.Destinations()) == 0 {
		err = s.vault.SetSwitch(ctx, vault.On)
	}
	if err != nil {
		return nil, unavailable(err)
	}
	destination, err := s.set(ctx, now, set, address)
	if err == nil {
		destination.Secret = made
	}
	return destination, err
}

func (s *service) update(
	ctx context.Context, now time.Time, r *ebbv1.UpdateDestinationRequest, actor string,
) (*ebbv1.Destination, error) {
	d, err := s.Destination(r.GetName())
	if err != nil {
		return nil, err
	}
	old, err := s.vault.Address(ctx, d.Revision)
	if err != nil {
		return nil, unavailable(err)
	}
	address, restored := endpoint.Address{URL: cmp.Or(r.GetUrl(), old.URL), Secret: cmp.Or(r.GetSecret(), old.Secret)},
		old.URL == ""
	if restored && (address.URL == "" || (address.Secret == "" && d.Kind != event.ToEmail)) {
		return nil, refusal.Unfit.Errorf("%s was restored without its URL and its secret; give both", d.Name)
	}
	change, err := s.change(ctx, r, d.Kind, address, actor)
	if err != nil {
		return nil, err
	}
	if d.Kind == event.ToStripe && change.Origin != d.Origin && r.GetSecret() == "" {
		return nil, refusal.Unfit.Errorf("Stripe's key is not sent to another host unless it is given again")
	}
	if d.Kind == event.ToEmail && change.Origin != d.Origin && r.GetSecret() == "" && old.Secret != "" {
		return nil, refusal.Unfit.Errorf("the SMTP password is not sent to another host unless it is given again")
	}
	set, err := s.Update(now, d, change, restored)
	if err != nil {
		return nil, err
	}
	return s.set(ctx, now, set, address)
}

// settings are what the requests to create and to update share.
type settings interface {
	GetName() string
	GetTopics() []ebbv1.Topic
	GetFrom() string
	GetMeter() string
	GetCustomers() map[string]string
}

func (s *service) change(
	ctx context.Context, r settings, kind event.DestinationKind, address endpoint.Address, actor string,
) (core.Change, error) {
	origin, err := originOf(kind, address)
	if err != nil {
		return core.Change{}, err
	}
	head, err := s.log.Head(ctx)
	return core.Change{
		Name: r.GetName(), Origin: origin, Meter: r.GetMeter(), Customers: r.GetCustomers(), Head: uint64(head),
		Actor: actor, From: r.GetFrom(),
		Topics: codec.Each(r.GetTopics(), func(t ebbv1.Topic) event.Topic { return event.Topic(min(max(t, 0), 255)) }),
	}, unavailable(err)
}

// originOf checks an address, and returns the part of it that is no secret.
func originOf(kind event.DestinationKind, address endpoint.Address) (string, error) {
	check := webhook.Check
	switch kind {
	case event.ToEmail:
		return email.Origin(address)
	case event.ToStripe:
		check = stripe.Check
	}
	origin, err := endpoint.Origin(address.URL)
	return origin, cmp.Or(err, check(address))
}

func (s *service) set(
	ctx context.Context, now time.Time, set event.DestinationSet, address endpoint.Address,
) (*ebbv1.Destination, error) {
	if err := s.vault.SetAddress(ctx, set.Revision, address); err != nil {
		return nil, unavailable(err)
	}
	if err := s.Decide(now, set); err != nil {
		return nil, err
	}
	return s.describe(ctx, set.Name)
}

func (s *service) turn(ctx context.Context, now time.Time, on bool, actor string) error {
	position := vault.Off
	if on {
		position = vault.On
	}
	if err := s.vault.SetSwitch(ctx, position); err != nil {
		return unavailable(err)
	}
	return s.Decide(now, event.DeliveriesSwitched{On: on, Actor: actor})
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}
