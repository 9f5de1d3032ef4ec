// Package access knows whose each token is, and whose work its bearer may see and cancel.
// Only a token's hash is ever stored.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/event"
)

// A Token is a secret that proves who its bearer is.
type Token string

// NewToken returns a token with 128 random bits, which is too many for a fast hash to matter.
func NewToken() Token { return Token("ebb_" + rand.Text()) }

// Hash returns what the log knows the token by.
func (t Token) Hash() [32]byte { return sha256.Sum256([]byte(t)) }

// An ID is how people name a token without giving it away.
type ID string

// IDOf returns the id of the token with a hash.
func IDOf(hash [32]byte) ID { return ID(event.TokenID(hash)) }

// A Grant is a token that is in force, or has been.
type Grant struct {
	event.TokenGranted
	GrantedAt, RevokedAt time.Time
}

// Revoked reports whether the token is no longer good.
func (g Grant) Revoked() bool { return !g.RevokedAt.IsZero() }

// Grants are all the tokens that there have been. The zero Grants has none.
type Grants struct {
	all   []Grant
	index map[ID]int
}

// Apply folds one event.
func (g *Grants) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.TokenGranted:
		if g.index == nil {
			g.index = map[ID]int{}
		}
		if i, known := g.index[IDOf(e.Hash)]; known { // as when a node is renamed
			g.all[i].TokenGranted = e
			break
		}
		g.index[IDOf(e.Hash)], g.all = len(g.all), append(g.all, Grant{TokenGranted: e, GrantedAt: at})
	case event.TokenRevoked:
		i, known := g.index[IDOf(e.Hash)]
		if !known {
			return fmt.Errorf("token %s is revoked, but was never granted", IDOf(e.Hash))
		}
		g.all[i].RevokedAt = at
	}
	return nil
}

// Find returns the grant of a token's hash.
func (g *Grants) Find(hash [32]byte) (Grant, bool) {
	grant, ok := g.Named(IDOf(hash))
	return grant, ok && grant.Hash == hash
}

// Named returns the grant with an id.
func (g *Grants) Named(id ID) (Grant, bool) {
	if i, ok := g.index[id]; ok {
		return g.all[i], true
	}
	return Grant{}, false
}

// All returns every grant, oldest first. A grant keeps its place for ever.
func (g *Grants) All() []Grant { return g.all }
