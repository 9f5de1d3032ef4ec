package codec

import (
	"cmp"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeNotificationEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.NotificationsChosen:
		return &ebbv1.Event{Kind: &ebbv1.Event_NotificationsChosen{NotificationsChosen: EncodeChosen(e)}}
	case event.NotificationRaised:
		return &ebbv1.Event{Kind: &ebbv1.Event_NotificationRaised{NotificationRaised: EncodeNotification(e)}}
	case event.SpendingNearedLimit:
		return &ebbv1.Event{Kind: &ebbv1.Event_SpendingNearedLimit{SpendingNearedLimit: &ebbv1.SpendingNearedLimit{
			Budget: uint32(e.Budget), CommittedMicros: int64(e.Committed), LimitMicros: int64(e.Limit),
		}}}
	}
	return nil
}

func decodeNotificationEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_NotificationsChosen:
		return DecodeChosen(kind.NotificationsChosen)
	case *ebbv1.Event_NotificationRaised:
		return DecodeNotification(kind.NotificationRaised)
	case *ebbv1.Event_SpendingNearedLimit:
		e := kind.SpendingNearedLimit
		return event.SpendingNearedLimit{
			Budget: work.BudgetID(e.GetBudget()), Committed: money.Micros(e.GetCommittedMicros()),
			Limit: money.Micros(e.GetLimitMicros()),
		}
	}
	return nil
}

// EncodeChosen returns the protobuf form of a user's settings.
func EncodeChosen(e event.NotificationsChosen) *ebbv1.NotificationsChosen {
	return &ebbv1.NotificationsChosen{User: e.User, Choice: EncodeNotify(&e.Choice)}
}

// DecodeChosen returns the plain form of a user's settings.
func DecodeChosen(e *ebbv1.NotificationsChosen) event.NotificationsChosen {
	return event.NotificationsChosen{
		User: e.GetUser(), Choice: *DecodeNotify(cmp.Or(e.GetChoice(), &ebbv1.NotificationChoice{})),
	}
}

// EncodeNotification returns the protobuf form of an email that is due.
func EncodeNotification(e event.NotificationRaised) *ebbv1.NotificationRaised {
	return &ebbv1.NotificationRaised{
		User: e.User, Address: e.Address, Occasion: ebbv1.Occasion(e.Occasion), Job: uint64(e.Job),
		Subject: e.Subject, Text: e.Text,
	}
}

// DecodeNotification returns the plain form of an email that is due.
func DecodeNotification(e *ebbv1.NotificationRaised) event.NotificationRaised {
	return event.NotificationRaised{
		User: e.GetUser(), Address: e.GetAddress(), Occasion: work.Occasion(e.GetOccasion()), Job: work.JobID(e.GetJob()),
		Subject: e.GetSubject(), Text: e.GetText(),
	}
}

// EncodeNotify returns the protobuf form of a choice of emails, which may be nil.
func EncodeNotify(n *work.Notify) *ebbv1.NotificationChoice {
	if n == nil {
		return nil
	}
	return &ebbv1.NotificationChoice{Occasions: EncodeOccasions(n.Occasions), Address: n.Address}
}

// DecodeNotify returns the plain form of a choice of emails, which may be nil.
func DecodeNotify(c *ebbv1.NotificationChoice) *work.Notify {
	if c == nil {
		return nil
	}
	return &work.Notify{Occasions: DecodeOccasions(c.GetOccasions()), Address: c.GetAddress()}
}

// CheckNotify refuses a choice that DecodeNotify would lose a part of.
func CheckNotify(c *ebbv1.NotificationChoice) error {
	for _, o := range c.GetOccasions() {
		if o <= 0 || ebbv1.Occasion_name[int32(o)] == "" {
			return refusal.Invalid.Errorf("occasions has %d, expected values such as OCCASION_ENDED", o)
		}
	}
	return nil
}

// EncodeOccasions lists the occasions in a set.
func EncodeOccasions(set work.Occasions) (list []ebbv1.Occasion) {
	for o := work.OnStart; o <= work.OnBudget; o++ {
		if set.Has(o) {
			list = append(list, ebbv1.Occasion(o))
		}
	}
	return list
}

// DecodeOccasions returns the set of some occasions.
func DecodeOccasions(list []ebbv1.Occasion) (set work.Occasions) {
	for _, o := range list {
		set = set.With(work.Occasion(o))
	}
	return set
}

func encodeNotificationRules(r config.NotificationRules) *ebbv1.NotificationRules {
	if !r.AllowsAny() {
		return nil
	}
	return &ebbv1.NotificationRules{AllowedAddresses: r.AllowedAddresses, DefaultDomain: r.DefaultDomain}
}

func decodeNotificationRules(r *ebbv1.NotificationRules) config.NotificationRules {
	return config.NotificationRules{AllowedAddresses: r.GetAllowedAddresses(), DefaultDomain: r.GetDefaultDomain()}
}
