package view

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Grant returns what a token is good for, or was.
func (v *View) Grant(token access.Token) (access.Grant, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.grants.Find(token.Hash())
}

// Revocation returns a channel that closes when a token is revoked.
func (v *View) Revocation(id access.ID) <-chan struct{} {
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

func (v *View) alertStreams(id access.ID) {
	if revoked := v.streaming[id]; revoked != nil {
		close(revoked)
		delete(v.streaming, id)
	}
}

// Token returns one that has been granted, without its secret.
func (v *View) Token(id access.ID) *ebbv1.Token {
	v.mu.RLock()
	defer v.mu.RUnlock()
	grant, _ := v.grants.Named(id)
	return Token(grant)
}

// Tokens returns up to a number of the tokens in force that a caller may list, from a serial number
// on, and that of the next, or 0.
func (v *View) Tokens(c access.Caller, from, most int, now time.Time) (tokens []*ebbv1.Token, next int) {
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
func Token(g access.Grant) *ebbv1.Token {
	token := &ebbv1.Token{
		Id:         string(access.IDOf(g.Hash)),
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
func (v *View) Right(c access.Caller, o access.Owner) access.Right {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.RightTo(o, v.state)
}

// BudgetsSeenBy returns those all of whose work a caller may see.
func (v *View) BudgetsSeenBy(c access.Caller) (seen []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, b := range v.state.Config.Budgets {
		if c.RightTo(access.Owner{Budget: b.ID}, v.state) >= access.See {
			seen = append(seen, b.ID)
		}
	}
	return seen
}
