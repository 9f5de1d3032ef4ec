package view

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// Tokens has the API tokens that have been granted.
type Tokens struct {
	*Cursor
	state   *cluster.State
	grants  *authn.Grants
	watched watchers[authn.ID] // woken when the token is revoked or suspended
}

func (v *Tokens) apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.TokenRevoked:
		v.watched.wake(authn.IDOf(e.Hash))
	case event.AccountConfirmed, event.AccountSuspended, event.AccountRemoved, event.ConfigApplied:
		for id := range v.watched {
			if grant, _ := v.grants.Named(id); v.suspended(grant, at) {
				v.watched.wake(id)
			}
		}
	}
	return v.grants.Apply(at, e)
}

// Grant returns what a token is good for, or was.
func (v *Tokens) Grant(token authn.Token) (authn.Grant, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.grants.Find(token.Hash())
}

// Named returns the grant with an id.
func (v *Tokens) Named(id authn.ID) (authn.Grant, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.grants.Named(id)
}

// Suspended reports whether a token is from sign-on, and the provider no longer vouches for its user and role.
func (v *Tokens) Suspended(grant authn.Grant, now time.Time) bool {
	if !grant.FromSignOn {
		return false
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.suspended(grant, now)
}

func (v *Tokens) suspended(grant authn.Grant, now time.Time) bool {
	account, _ := v.state.Directory.Get(grant.Subject)
	return grant.FromSignOn &&
		(!now.Before(account.ExpiresAt) || !accounts.MayActAs(v.state.Config.SignOn, account, grant.Role))
}

// Accounts returns those of the users who have signed on.
func (v *Tokens) Accounts() []accounts.Account {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Directory.All()
}

// Revocation returns a channel that closes when a token is revoked or suspended.
func (v *Tokens) Revocation(id authn.ID) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	revoked := v.watched.watch(id)
	if grant, _ := v.grants.Named(id); grant.Revoked() || v.suspended(grant, v.state.Now()) {
		v.watched.wake(id)
	}
	return revoked
}

// Get returns a token that has been granted, without its secret.
func (v *Tokens) Get(id authn.ID) *ebbv1.Token {
	v.mu.RLock()
	defer v.mu.RUnlock()
	grant, _ := v.grants.Named(id)
	return Token(grant)
}

// List returns up to a number of the tokens in force that a caller may list, from a serial number
// on, and that of the next, or 0.
func (v *Tokens) List(c authz.Caller, from, most int, now time.Time) (tokens []*ebbv1.Token, next int) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for grant := range v.grants.InForce(now) {
		switch {
		case grant.Serial < from || !c.Lists(grant):
		case len(tokens) == most:
			return tokens, grant.Serial
		default:
			tokens = append(tokens, Token(grant))
		}
	}
	return tokens, 0
}

// Token returns a grant as the API shows it.
func Token(g authn.Grant) *ebbv1.Token {
	token := &ebbv1.Token{
		Id:         string(authn.IDOf(g.Hash)),
		User:       g.Subject,
		Role:       ebbv1.Role(g.Role),
		CreateTime: codec.EncodeTime(g.GrantedAt),
		Creator:    g.Actor,
		RevokeTime: codec.EncodeTime(g.RevokedAt),
		ExpireTime: codec.EncodeTime(g.ExpiresAt),
		FromSignOn: g.FromSignOn,
		ParentId:   g.Parent,
	}
	switch g.Role {
	case event.RoleNode:
		token.User, token.Node = "", g.Subject
	case event.RoleBridge:
		token.User, token.Bridge = "", g.Subject
	}
	return token
}
