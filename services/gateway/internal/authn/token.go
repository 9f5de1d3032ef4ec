// Package authn finds out who is calling. It makes API tokens, keeps the list of those that have been granted, and
// checks the token of every call. Only a token's hash is ever stored.
package authn

import (
	"crypto/rand"
	"crypto/sha256"
	"iter"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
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

const (
	// MaxInForce is how many tokens a cluster may have that are neither expired nor revoked.
	MaxInForce = 100_000
	// UsualLifetime is that of a user's token.
	UsualLifetime = 90 * unit.Day
	// maxRemembered is the number of tokens at which those that are no longer good are forgotten.
	maxRemembered = 2 * MaxInForce
)

// A Grant is a token that is in force, or has been.
type Grant struct {
	event.TokenGranted
	Serial               int // from 1, in the order of granting
	GrantedAt, RevokedAt time.Time
	// Job is 0 unless the caller has shown a job's token. The rest then describes the token that submitted the job.
	Job work.JobID
}

// Revoked reports whether someone has ended the token.
func (g Grant) Revoked() bool { return !g.RevokedAt.IsZero() }

// InForce reports whether the token has neither been revoked nor expired.
func (g Grant) InForce(now time.Time) bool {
	return !g.Revoked() && (g.ExpiresAt.IsZero() || now.Before(g.ExpiresAt))
}

// Grants are the tokens in force, and those that have been lately. The zero Grants has none.
type Grants struct {
	all     []Grant
	index   map[ID]int
	granted int
}

// Apply folds one event.
func (g *Grants) Apply(at time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.TokenGranted:
		if i, known := g.index[IDOf(e.Hash)]; known { // as when a node is renamed
			g.all[i].TokenGranted = e
			break
		}
		if g.index == nil || len(g.all) >= maxRemembered {
			g.forgetSpent(at)
		}
		g.granted++
		g.index[IDOf(e.Hash)], g.all = len(g.all), append(g.all, Grant{
			TokenGranted: e, Serial: g.granted, GrantedAt: at,
		})
	case event.TokenRevoked:
		if i, known := g.index[IDOf(e.Hash)]; known {
			g.all[i].RevokedAt = at
		}
	}
	return nil
}

// forgetSpent spares those that ebb up made, which it would otherwise grant again from its files.
func (g *Grants) forgetSpent(now time.Time) {
	g.all = slices.DeleteFunc(g.all, func(grant Grant) bool { return !grant.InForce(now) && grant.Actor != "" })
	g.reindex()
}

func (g *Grants) reindex() {
	g.index = make(map[ID]int, len(g.all))
	for i, grant := range g.all {
		g.index[IDOf(grant.Hash)] = i
	}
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

// InForce yields the grants that are good at a time, oldest first.
func (g *Grants) InForce(now time.Time) iter.Seq[Grant] {
	return func(yield func(Grant) bool) {
		for _, grant := range g.all {
			if grant.InForce(now) && !yield(grant) {
				return
			}
		}
	}
}
