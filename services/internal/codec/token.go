package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

func encodeTokenEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.TokenGranted:
		return &ebbv1.Event{Kind: &ebbv1.Event_TokenGranted{TokenGranted: EncodeGrant(e)}}
	case event.TokenRevoked:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_TokenRevoked{
				TokenRevoked: &ebbv1.TokenRevoked{TokenHash: e.Hash[:], Subject: e.Subject, Actor: e.Actor},
			},
		}
	}
	return nil
}

func decodeTokenEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_TokenGranted:
		return DecodeGrant(kind.TokenGranted)
	case *ebbv1.Event_TokenRevoked:
		e := kind.TokenRevoked
		return event.TokenRevoked{Hash: decodeHash(e.GetTokenHash()), Subject: e.GetSubject(), Actor: e.GetActor()}
	}
	return nil
}

// EncodeGrant returns the protobuf form of a grant.
func EncodeGrant(e event.TokenGranted) *ebbv1.TokenGranted {
	return &ebbv1.TokenGranted{
		TokenHash: e.Hash[:], Subject: e.Subject, Role: ebbv1.Role(e.Role), Actor: e.Actor,
		ExpireTime: EncodeTime(e.ExpiresAt), FromSignOn: e.FromSignOn, ParentId: e.Parent,
	}
}

// DecodeGrant returns the plain form of a grant.
func DecodeGrant(e *ebbv1.TokenGranted) event.TokenGranted {
	return event.TokenGranted{
		Hash: decodeHash(e.GetTokenHash()), Subject: e.GetSubject(), Role: event.Role(e.GetRole()), Actor: e.GetActor(),
		ExpiresAt: DecodeTime(e.GetExpireTime()), FromSignOn: e.GetFromSignOn(), Parent: e.GetParentId(),
	}
}

func decodeHash(encoded []byte) (hash [32]byte) {
	copy(hash[:], encoded)
	return hash
}
