package gateway

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/bus"
	"github.com/ebb-scheduler/ebb/services/internal/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// NewToken returns a token that is good for nothing until it is granted.
func NewToken() string { return string(access.NewToken()) }

// Grant makes a token speak for a user or a node. It is for those who can reach NATS itself, as
// whoever starts a cluster can; granting the same again changes nothing.
func Grant(ctx context.Context, conn *nats.Conn, token, subject string, role event.Role) error {
	granted := wire.EncodeEvent(event.TokenGranted{Hash: access.Token(token).Hash(), Subject: subject, Role: role})
	_, err := bus.Gateway.Call(ctx, conn, &busv1.Command{Kind: &busv1.Command_Grant{Grant: granted.GetTokenGranted()}})
	return err
}

// Registrar is the part of the gateway that writes the log. The shell runs it.
type Registrar struct {
	access.Grants
	decided []event.Event
}

// Handle decides a grant.
func (r *Registrar) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	e, err := wire.DecodeEvent(&ebbv1.Event{Kind: &ebbv1.Event_TokenGranted{TokenGranted: command.GetGrant()}})
	granted, ok := e.(event.TokenGranted)
	if err != nil || !ok || granted.Role == 0 {
		return bus.Refuse(refusal.Invalid.Errorf("the gateway does not know this command"))
	}
	if known, _ := r.Find(granted.Hash); known != granted {
		if err := r.Apply(now, granted); err != nil {
			return bus.Refuse(err)
		}
		r.decided = append(r.decided, granted)
	}
	return &busv1.Reply{}
}

// Due is never: only commands wake it.
func (r *Registrar) Due() time.Time { return time.Time{} }

// Wake hands over the grants that have been decided.
func (r *Registrar) Wake(context.Context, time.Time, uint64) ([]event.Event, error) {
	decided := r.decided
	r.decided = nil
	return decided, nil
}
