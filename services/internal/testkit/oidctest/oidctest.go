// Package oidctest runs a real OpenID provider on loopback for tests: ZITADEL's, with its example storage and pages.
package oidctest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
)

// The id of the provider's one client, which is public, and every user's password.
const (
	ClientID = "ebb"
	Password = "correct horse"
)

// A Provider is safe for concurrent use.
type Provider struct {
	URL string

	store *store
	mu    sync.Mutex
	users map[string]*account // by name
	// The provider publishes one key. It signs with the same, unless a test forges tokens.
	key    *key
	tamper func(idToken string) string
	down   bool
}

type account struct {
	storage.User
	groups []string
}

// Start runs a provider that sends browsers back to one URL, until the test ends.
func Start(t *testing.T, redirectURL string) *Provider {
	p := &Provider{users: map[string]*account{}, key: newKey()}
	clients := map[string]*storage.Client{ClientID: storage.NativeClient(ClientID, redirectURL)}
	p.store = &store{Storage: storage.NewStorageWithClients(directory{p}, clients), provider: p}
	server := httptest.NewUnstartedServer(nil)
	p.URL = "http://" + server.Listener.Addr().String() + "/"
	server.Config.Handler = p.intercept(exampleop.SetupServer(p.URL, p.store, slog.New(slog.DiscardHandler), false))
	server.Start()
	t.Cleanup(server.Close)
	return p
}

func (p *Provider) change(how func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	how()
}

// Set adds a user, or changes their groups.
func (p *Provider) Set(name string, groups ...string) {
	p.change(func() {
		user := storage.User{
			ID: rand.Text(), Username: name, Password: Password, Email: name + "@lab.example", EmailVerified: true,
		}
		if known := p.users[name]; known != nil {
			user = known.User
		}
		p.users[name] = &account{user, groups}
	})
}

// Remove deletes a user. Someone who is given their name later has another subject.
func (p *Provider) Remove(name string) { p.change(func() { delete(p.users, name) }) }

// RotateKey withdraws the signing key, and makes another.
func (p *Provider) RotateKey() { p.change(func() { p.key = newKey() }) }

// SetDown makes every request fail, or ends that.
func (p *Provider) SetDown(down bool) { p.change(func() { p.down = down }) }

// Tamper has each ID token replaced before it is sent, until it is called with nil.
func (p *Provider) Tamper(replace func(idToken string) string) {
	p.change(func() { p.tamper = replace })
}

// WithClaim returns a function for Tamper that changes one claim, and signs with the key that is in use now.
func (p *Provider) WithClaim(name, valueInJSON string) func(string) string {
	k := p.currentKey()
	return func(idToken string) string {
		var claims map[string]json.RawMessage
		payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(idToken, ".")[1])
		_ = json.Unmarshal(payload, &claims) // the provider has just made the token
		claims[name] = json.RawMessage(valueInJSON)
		payload, _ = json.Marshal(claims)
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: k.private, KeyID: k.id}}, nil)
		signed, _ := signer.Sign(payload)
		forged, _ := signed.CompactSerialize()
		return forged
	}
}

// Answer approves the device login with a code as a user, or denies it if the name is empty.
func (p *Provider) Answer(ctx context.Context, userCode, name string) error {
	if name == "" {
		return p.store.DenyDeviceAuthorization(ctx, userCode)
	}
	return p.store.CompleteDeviceAuthorization(ctx, userCode, directory{p}.GetUserByUsername(name).ID)
}

func (p *Provider) currentKey() (k *key) {
	p.change(func() { k = p.key })
	return k
}

func (p *Provider) intercept(provider http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		down, tamper := p.down, p.tamper
		p.mu.Unlock()
		switch {
		case down:
			http.Error(w, "the provider is down", http.StatusBadGateway)
		case tamper != nil && r.URL.Path == "/oauth/token":
			answer := httptest.NewRecorder()
			provider.ServeHTTP(answer, r)
			var tokens oidc.AccessTokenResponse
			body := answer.Body.String()
			if json.Unmarshal([]byte(body), &tokens) == nil && tokens.IDToken != "" {
				body = strings.Replace(body, tokens.IDToken, tamper(tokens.IDToken), 1)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(answer.Code)
			fmt.Fprint(w, body)
		default:
			provider.ServeHTTP(w, r)
		}
	})
}
