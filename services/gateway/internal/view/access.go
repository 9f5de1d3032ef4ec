package view

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Grant returns what a token is good for, or was.
func (v *View) Grant(token authn.Token) (authn.Grant, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.grants.Find(token.Hash())
}

// Revocation returns a channel that closes when a token is revoked.
func (v *View) Revocation(id authn.ID) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.streaming[id] == nil {
		v.streaming[id] = make(chan struct{})
	}
	revoked := v.streaming[id]
	if grant, _ := v.grants.Named(id); grant.Revoked() {
		v.alertStreams(id)
	}
	return revoked
}

func (v *View) alertStreams(id authn.ID) {
	if revoked := v.streaming[id]; revoked != nil {
		close(revoked)
		delete(v.streaming, id)
	}
}

// Token returns one that has been granted, without its secret.
func (v *View) Token(id authn.ID) *ebbv1.Token {
	v.mu.RLock()
	defer v.mu.RUnlock()
	grant, _ := v.grants.Named(id)
	return Token(grant)
}

// Tokens returns up to a number of the tokens in force that a caller may list, from a serial number
// on, and that of the next, or 0.
func (v *View) Tokens(c authz.Caller, from, most int, now time.Time) (tokens []*ebbv1.Token, next int) {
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
	}
	if g.Role == event.RoleNode {
		token.User, token.Node = "", g.Subject
	}
	return token
}

// Right returns what a caller may do with an owner's work.
func (v *View) Right(c authz.Caller, o authz.Owner) authz.Right {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.RightTo(o, v.state)
}

// BudgetsSeenBy returns those all of whose work a caller may see.
func (v *View) BudgetsSeenBy(c authz.Caller) (seen []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, b := range v.state.Config.Budgets {
		if c.RightTo(authz.Owner{Budget: b.ID}, v.state) >= authz.See {
			seen = append(seen, b.ID)
		}
	}
	return seen
}
