// Package access knows whose each token is. Only a token's hash is ever stored.
package access

import (
	"crypto/rand"
	"crypto/sha256"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/event"
)

// A Token is a secret that proves who its bearer is.
type Token string

// NewToken returns a token with 128 random bits, which is too many for a fast hash to matter.
func NewToken() Token { return Token("ebb_" + rand.Text()) }

// Hash returns what the log knows the token by.
func (t Token) Hash() [32]byte { return sha256.Sum256([]byte(t)) }

// Grants are the tokens in force. The zero Grants has none.
type Grants struct {
	byHash map[[32]byte]event.TokenGranted
}

// Apply folds one event.
func (g *Grants) Apply(_ time.Time, e event.Event) error {
	if granted, ok := e.(event.TokenGranted); ok {
		if g.byHash == nil {
			g.byHash = map[[32]byte]event.TokenGranted{}
		}
		g.byHash[granted.Hash] = granted
	}
	return nil
}

// Find returns the grant of a token's hash.
func (g *Grants) Find(hash [32]byte) (event.TokenGranted, bool) {
	granted, ok := g.byHash[hash]
	return granted, ok
}
