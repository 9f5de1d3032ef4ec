package gateway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/bus"
	"github.com/ebb-scheduler/ebb/services/internal/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
)

// maxTokens counts the revoked ones too, which are remembered for ever.
const maxTokens = 100_000

// ErrRevoked means that a token cannot be granted again.
var ErrRevoked = errors.New("the token has been revoked")

// NewToken returns a token that is good for nothing until it is granted.
func NewToken() string { return string(access.NewToken()) }

// Grant makes a token speak for a user or a node. It is for those who can reach NATS itself, as
// whoever starts a cluster can; granting the same again changes nothing.
func Grant(ctx context.Context, conn *nats.Conn, token, subject string, role event.Role) error {
	granted := wire.EncodeGrant(event.TokenGranted{Hash: access.Token(token).Hash(), Subject: subject, Role: role})
	_, err := bus.Gateway.Call(ctx, conn, &busv1.Command{Kind: &busv1.Command_Grant{Grant: granted}})
	if status.Code(err) == codes.PermissionDenied {
		return ErrRevoked
	}
	return err
}

// Registrar is the part of the gateway that writes the log. The shell runs it.
type Registrar struct {
	access.Grants
	decided []event.Event
}

// Handle decides a grant or a revocation.
func (r *Registrar) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	err := refusal.Invalid.Errorf("the gateway does not know this command")
	switch kind := command.GetKind().(type) {
	case *busv1.Command_Grant:
		granted := wire.DecodeGrant(kind.Grant)
		granted.Actor = command.GetActor()
		err = r.grant(now, granted)
	case *busv1.Command_Revoke:
		err = r.revoke(now, access.ID(kind.Revoke.GetId()), command.GetActor())
	}
	if err != nil {
		return bus.Refuse(err)
	}
	return &busv1.Reply{}
}

func (r *Registrar) grant(now time.Time, granted event.TokenGranted) error {
	switch known, found := r.Find(granted.Hash); {
	case granted.Role == 0:
		return refusal.Invalid.Errorf("role is missing")
	case found && known.Revoked():
		return refusal.Denied.Errorf("%v", ErrRevoked)
	case found && known.Subject == granted.Subject && known.Role == granted.Role:
		return nil
	case len(r.All()) >= maxTokens && granted.Actor != "": // ebb up must always be able to make its own
		return refusal.Full.Errorf("the cluster has made its limit of %d tokens", maxTokens)
	}
	return r.emit(now, granted)
}

func (r *Registrar) revoke(now time.Time, id access.ID, actor string) error {
	grant, found := r.Named(id)
	otherAdmin := func(g access.Grant) bool { return g.Role == event.RoleAdmin && !g.Revoked() && g.Hash != grant.Hash }
	switch {
	case !found || grant.Role == event.RoleNode:
		return refusal.NotFound.Errorf("no user's token has that id; ebb token list shows the ids") // it may be a secret, so it is not repeated
	case grant.Revoked():
		return nil
	case grant.Role == event.RoleAdmin && !slices.ContainsFunc(r.All(), otherAdmin):
		return refusal.Unfit.Errorf("%s is the last admin token; create another first", id)
	}
	return r.emit(now, event.TokenRevoked{Hash: grant.Hash, Subject: grant.Subject, Actor: actor})
}

func (r *Registrar) emit(now time.Time, e event.Event) error {
	if err := r.Apply(now, e); err != nil {
		return err
	}
	r.decided = append(r.decided, e)
	return nil
}

// Due is never: only commands wake it.
func (r *Registrar) Due() time.Time { return time.Time{} }

// Wake hands over what has been decided.
func (r *Registrar) Wake(context.Context, time.Time, uint64) ([]event.Event, error) {
	decided := r.decided
	r.decided = nil
	return decided, nil
}
