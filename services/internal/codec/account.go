package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

func encodeAccountEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.AccountConfirmed:
		return &ebbv1.Event{Kind: &ebbv1.Event_AccountConfirmed{AccountConfirmed: EncodeAccount(e)}}
	case event.AccountSuspended:
		suspended := &ebbv1.AccountSuspended{User: e.User, Reason: e.Reason}
		return &ebbv1.Event{Kind: &ebbv1.Event_AccountSuspended{AccountSuspended: suspended}}
	case event.AccountRemoved:
		removed := &ebbv1.AccountRemoved{User: e.User, Actor: e.Actor}
		return &ebbv1.Event{Kind: &ebbv1.Event_AccountRemoved{AccountRemoved: removed}}
	}
	return nil
}

func decodeAccountEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_AccountConfirmed:
		return DecodeAccount(kind.AccountConfirmed)
	case *ebbv1.Event_AccountSuspended:
		return event.AccountSuspended{User: kind.AccountSuspended.GetUser(), Reason: kind.AccountSuspended.GetReason()}
	case *ebbv1.Event_AccountRemoved:
		return event.AccountRemoved{User: kind.AccountRemoved.GetUser(), Actor: kind.AccountRemoved.GetActor()}
	}
	return nil
}

// EncodeAccount returns the protobuf form of an account.
func EncodeAccount(a event.AccountConfirmed) *ebbv1.AccountConfirmed {
	return &ebbv1.AccountConfirmed{
		User: a.User, Issuer: a.Issuer, Subject: a.Subject, Groups: a.Groups, Email: a.Email,
		ExpireTime: EncodeTime(a.ExpiresAt),
	}
}

// DecodeAccount returns the plain form of an account.
func DecodeAccount(a *ebbv1.AccountConfirmed) event.AccountConfirmed {
	return event.AccountConfirmed{
		User: a.GetUser(), Issuer: a.GetIssuer(), Subject: a.GetSubject(), Groups: a.GetGroups(), Email: a.GetEmail(),
		ExpiresAt: DecodeTime(a.GetExpireTime()),
	}
}

func encodeSignOn(r config.SignOnRules) *ebbv1.SignOnRules {
	if !r.Enabled() {
		return nil
	}
	return &ebbv1.SignOnRules{
		Issuer: r.Issuer, ClientId: r.ClientID, Scopes: r.Scopes, UserClaim: r.UserClaim, GroupsClaim: r.GroupsClaim,
		RecheckEvery: EncodeDuration(r.RecheckEvery), MaxAge: EncodeDuration(r.MaxAge),
		Admins: r.Admins, Managers: r.Managers, Members: r.Members, Billing: r.Billing, Auditors: r.Auditors,
	}
}

func decodeSignOn(r *ebbv1.SignOnRules) config.SignOnRules {
	return config.SignOnRules{
		Issuer: r.GetIssuer(), ClientID: r.GetClientId(), Scopes: r.GetScopes(),
		UserClaim: r.GetUserClaim(), GroupsClaim: r.GetGroupsClaim(),
		RecheckEvery: r.GetRecheckEvery().AsDuration(), MaxAge: r.GetMaxAge().AsDuration(),
		Admins: r.GetAdmins(), Managers: r.GetManagers(), Members: r.GetMembers(), Billing: r.GetBilling(),
		Auditors: r.GetAuditors(),
	}
}
