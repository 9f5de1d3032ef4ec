package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// maxTokensEach lets one commit revoke all the tokens of a user or a node.
const maxTokensEach = 1000

// ErrRevoked means that a token cannot be granted again.
var ErrRevoked = errors.New("the token has expired or been revoked")

// NewToken returns a token that is good for nothing until it is granted.
func NewToken() string { return string(authn.NewToken()) }

// WellFormed reports whether a text is one that NewToken could have made.
func WellFormed(token string) bool {
	return redact.Tokens(token) == redact.Tokens(NewToken())
}

// Grant makes a token speak for a user or a node. It is for those who can reach NATS itself, as
// whoever starts a cluster can; granting the same again changes nothing.
func Grant(ctx context.Context, from bus.Caller, token, subject string, role event.Role) error {
	granted := codec.EncodeGrant(event.TokenGranted{Hash: authn.Token(token).Hash(), Subject: subject, Role: role})
	_, err := bus.Gateway.Call(ctx, from, &busv1.Command{Kind: &busv1.Command_Grant{Grant: granted}})
	if status.Code(err) == codes.PermissionDenied {
		return ErrRevoked
	}
	return err
}

// Registrar is the part of the gateway that writes the log. The shell runs it.
type Registrar struct {
	authn.Grants
	directory accounts.Directory
	decided   []event.Event
}

// Apply folds one event.
func (r *Registrar) Apply(at time.Time, e event.Event) error {
	r.directory.Apply(e)
	return r.Grants.Apply(at, e)
}

// Handle decides a grant, a revocation, or a change to an account.
func (r *Registrar) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	caller := authz.Caller{Name: command.GetActor(), Role: event.Role(command.GetRole())}
	reply, err := &busv1.Reply{}, refusal.Invalid.Errorf("the gateway does not know this command")
	switch kind := command.GetKind().(type) {
	case *busv1.Command_Grant:
		granted := codec.DecodeGrant(kind.Grant)
		granted.Actor = caller.Name
		err = r.grant(now, granted)
	case *busv1.Command_ConfirmAccount:
		err = r.confirm(now, codec.DecodeAccount(kind.ConfirmAccount))
	case *busv1.Command_SuspendAccount:
		err = r.suspend(now, kind.SuspendAccount.GetUser(), kind.SuspendAccount.GetReason())
	case *busv1.Command_Revoke:
		err = r.revokeOne(now, caller, authn.ID(kind.Revoke.GetId()))
	case *busv1.Command_RevokeAll:
		revoked := &ebbv1.RevokeTokensResponse{}
		revoked.Tokens, err = r.revokeAll(now, caller, kind.RevokeAll)
		reply.Kind = &busv1.Reply_Revoked{Revoked: revoked}
	}
	if err != nil {
		return bus.Refuse(err)
	}
	return reply
}

func (r *Registrar) grant(now time.Time, granted event.TokenGranted) error {
	switch known, found := r.Find(granted.Hash); {
	case granted.Role == 0:
		return refusal.Invalid.Errorf("role is missing")
	case found && !known.InForce(now):
		return refusal.Denied.Errorf("%v", ErrRevoked)
	case found && known.Subject == granted.Subject && known.Role == granted.Role:
		return nil
	case granted.Actor == "": // ebb up must always be able to make its own
		return r.emit(now, granted)
	}
	if parent, _ := r.Named(authn.ID(granted.Parent)); parent.Revoked() {
		return refusal.Denied.Errorf("%v", ErrRevoked)
	}
	holder := authz.Caller{Name: granted.Subject, Role: granted.Role}
	var all, theirs int
	for g := range r.InForce(now) {
		all++
		if holder.Is(authz.HolderOf(g)) {
			theirs++
		}
	}
	switch {
	case all >= authn.MaxInForce:
		return refusal.Full.Errorf("the cluster has its limit of %d tokens in force; revoke some", authn.MaxInForce)
	case theirs >= maxTokensEach:
		return refusal.Full.Errorf("%s has the limit of %d tokens in force; revoke some", holder.Name, maxTokensEach)
	}
	return r.emit(now, granted)
}

func (r *Registrar) revokeOne(now time.Time, caller authz.Caller, id authn.ID) error {
	switch grant, found := r.Named(id); {
	case !found || !caller.Lists(grant):
		return refusal.NotFound.Errorf("no token that %s may list has that id; ebb token list shows the ids",
			caller.Name) // it may be a secret, so it is not repeated
	case !grant.InForce(now):
		return nil
	default:
		return r.revoke(now, caller, r.withDescendants(now, grant))
	}
}

// withDescendants returns a token, and those in force that were made with it, directly or not.
func (r *Registrar) withDescendants(now time.Time, first authn.Grant) []authn.Grant {
	grants, ids := []authn.Grant{first}, map[authn.ID]bool{authn.IDOf(first.Hash): true}
	for g := range r.InForce(now) { // a parent always comes before its children
		if ids[authn.ID(g.Parent)] {
			grants, ids[authn.IDOf(g.Hash)] = append(grants, g), true
		}
	}
	return grants
}

func (r *Registrar) revokeAll(
	now time.Time, caller authz.Caller, request *ebbv1.RevokeTokensRequest,
) ([]*ebbv1.Token, error) {
	holder := authz.Caller{Name: request.GetUser()}
	if request.GetNode() != "" {
		holder = authz.Caller{Name: request.GetNode(), Role: event.RoleNode}
	} else if request.GetBridge() != "" {
		holder = authz.Caller{Name: request.GetBridge(), Role: event.RoleBridge}
	}
	if caller.Role != event.RoleAdmin && !caller.Is(holder) {
		return nil, refusal.Denied.Errorf("%s may revoke only their own tokens; others' need the role admin",
			caller.Name)
	}
	var theirs []authn.Grant
	for g := range r.InForce(now) {
		if holder.Is(authz.HolderOf(g)) {
			theirs = append(theirs, g)
		}
	}
	_, hasAccount := r.directory.Get(request.GetUser())
	removes := hasAccount && caller.Role == event.RoleAdmin
	if len(theirs) == 0 && !removes { // a slip in the name must not pass for success
		return nil, refusal.NotFound.Errorf("%s has no token in force; ebb token list shows who has", holder.Name)
	}
	err := r.revoke(now, caller, theirs)
	if err == nil && removes {
		err = r.emit(now, event.AccountRemoved{User: holder.Name, Actor: caller.Name})
	}
	return codec.Each(theirs, func(g authn.Grant) *ebbv1.Token {
		g.RevokedAt = now
		return view.Token(g)
	}), err
}

// revoke ends all of some tokens in force, or none.
func (r *Registrar) revoke(now time.Time, caller authz.Caller, grants []authn.Grant) error {
	var admins int
	for _, g := range grants {
		if !caller.Revokes(g) {
			return refusal.Denied.Errorf("token %s is another's or an admin token, so revoking it needs the role admin",
				authn.IDOf(g.Hash))
		}
		if isStandingAdmin(g) {
			admins++
		}
	}
	if admins > 0 && admins == r.adminTokens(now) {
		return refusal.Unfit.Errorf("that is the last admin token; create another first")
	}
	for _, g := range grants {
		if err := r.emit(now, event.TokenRevoked{Hash: g.Hash, Subject: g.Subject, Actor: caller.Name}); err != nil {
			return err
		}
	}
	return nil
}

// isStandingAdmin reports whether a token can administer the cluster even when the identity provider is gone.
func isStandingAdmin(g authn.Grant) bool { return g.Role == event.RoleAdmin && !g.FromSignOn }

func (r *Registrar) adminTokens(now time.Time) (n int) {
	for g := range r.InForce(now) {
		if isStandingAdmin(g) {
			n++
		}
	}
	return n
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
