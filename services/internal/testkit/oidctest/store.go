package oidctest

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

// A store adds groups, the removal of users and the rotation of keys to the example's storage.
type store struct {
	*storage.Storage
	provider *Provider
}

func (s *store) GetClientByClientID(ctx context.Context, id string) (op.Client, error) {
	found, err := s.Storage.GetClientByClientID(ctx, id)
	return client{found}, err
}

// SetUserinfoFromToken gives the groups only at the UserInfo endpoint, as many providers do.
func (s *store) SetUserinfoFromToken(ctx context.Context, info *oidc.UserInfo, token, subject, origin string) error {
	if user := s.provider.find(subject); user != nil {
		info.AppendClaims("groups", user.groups)
	}
	return s.Storage.SetUserinfoFromToken(ctx, info, token, subject, origin)
}

func (s *store) TokenRequestByRefreshToken(ctx context.Context, token string) (op.RefreshTokenRequest, error) {
	request, err := s.Storage.TokenRequestByRefreshToken(ctx, token)
	if err == nil && s.provider.find(request.GetSubject()) == nil {
		return nil, errors.New("the user has been removed")
	}
	return request, err
}

// CreateAccessAndRefreshTokens names the client of a device login, which the example leaves out.
func (s *store) CreateAccessAndRefreshTokens(
	ctx context.Context, request op.TokenRequest, current string,
) (string, string, time.Time, error) {
	if device, ok := request.(*op.DeviceAuthorizationState); ok {
		request = &storage.AuthRequest{ApplicationID: device.ClientID, UserID: device.Subject, Scopes: device.Scopes}
	}
	return s.Storage.CreateAccessAndRefreshTokens(ctx, request, current)
}

func (s *store) SigningKey(context.Context) (op.SigningKey, error) {
	return s.provider.currentKey(), nil
}

func (s *store) KeySet(context.Context) ([]op.Key, error) {
	return []op.Key{publicKey{s.provider.currentKey()}}, nil
}

// A client may also use the device flow.
type client struct{ op.Client }

func (c client) GrantTypes() []oidc.GrantType {
	return append(c.Client.GrantTypes(), oidc.GrantTypeDeviceCode)
}

type directory struct{ provider *Provider }

func (d directory) ExampleClientID() string { return ClientID }

func (d directory) GetUserByID(id string) *storage.User {
	if user := d.provider.find(id); user != nil {
		return &user.User
	}
	return nil
}

func (d directory) GetUserByUsername(name string) (found *storage.User) {
	d.provider.change(func() {
		if user := d.provider.users[name]; user != nil {
			found = &user.User
		}
	})
	return found
}

func (p *Provider) find(id string) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, user := range p.users {
		if user.ID == id {
			return user
		}
	}
	return nil
}

type key struct {
	id      string
	private *rsa.PrivateKey
}

func newKey() *key {
	private, _ := rsa.GenerateKey(rand.Reader, 2048) // it fails only for a size that is too small
	return &key{rand.Text(), private}
}

func (k *key) ID() string                                  { return k.id }
func (k *key) SignatureAlgorithm() jose.SignatureAlgorithm { return jose.RS256 }
func (k *key) Key() any                                    { return k.private }

type publicKey struct{ *key }

func (k publicKey) Algorithm() jose.SignatureAlgorithm { return jose.RS256 }
func (k publicKey) Use() string                        { return "sig" }
func (k publicKey) Key() any                           { return &k.private.PublicKey }
