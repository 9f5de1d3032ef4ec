// Package signon lets users sign on with the cluster's OpenID Connect provider, and regularly checks that the provider
// still accepts them. Only the gateway talks to the provider, so the gateway never has to trust a provider token that
// comes from a client.
package signon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

const providerTimeout = 10 * time.Second

// A provider is the identity provider as it describes itself now. It is discovered for each use, so keys that it has
// withdrawn are never trusted.
type provider struct {
	*oidc.Provider
	rules  config.SignOnRules
	client oauth2.Config
}

func discover(ctx context.Context, rules config.SignOnRules, secret string) (*provider, error) {
	if !rules.Enabled() {
		return nil, status.Error(codes.FailedPrecondition, "this cluster has no single sign-on; log in with a token")
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	found, err := oidc.NewProvider(ctx, rules.Issuer)
	if err != nil {
		return nil, providerError(err)
	}
	client := oauth2.Config{
		ClientID: rules.ClientID, ClientSecret: secret, Endpoint: found.Endpoint(),
		Scopes: slices.Compact(slices.Sorted(slices.Values(append([]string{oidc.ScopeOpenID}, rules.Scopes...)))),
	}
	// Left to itself the library would try one style and then the other, which a provider takes for polling too fast.
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if secret != "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return &provider{Provider: found, rules: rules, client: client}, nil
}

// errorCode returns the OAuth error with which the provider has refused a request, or "".
func errorCode(err error) string {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return refused.ErrorCode
	}
	return ""
}

func providerError(err error) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok || refused.ErrorCode == "" || refused.Response.StatusCode >= http.StatusInternalServerError {
		return status.Errorf(codes.Unavailable, "the identity provider does not answer: %.300s", err)
	}
	return denied("the identity provider refused: %.60s %.300s", refused.ErrorCode, refused.ErrorDescription)
}

func denied(format string, args ...any) error {
	return status.Error(codes.Unauthenticated, strings.TrimSpace(strings.ToValidUTF8(fmt.Sprintf(format, args...), "")))
}

// claims are what the provider says of a user.
type claims map[string]json.RawMessage

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // a claim of another type counts as missing
	return text
}

// list also reads a claim that has one text in place of a list.
func (c claims) list(name string) (list []string) {
	if json.Unmarshal(c[name], &list) != nil && c.text(name) != "" {
		return []string{c.text(name)}
	}
	return list
}

// email returns the user's address, unless the provider says that it is not verified.
func (c claims) email() string {
	if strings.Trim(string(c["email_verified"]), `"`) == "false" || !config.IsAddress(c.text("email")) {
		return ""
	}
	return c.text("email")
}

// verify returns the claims of a response's ID token, or none if it has no such token.
func (p *provider) verify(ctx context.Context, token *oauth2.Token) (claims, error) {
	found := claims{}
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return found, nil
	}
	id, err := p.VerifierContext(ctx, &oidc.Config{ClientID: p.rules.ClientID}).Verify(ctx, raw)
	if err == nil {
		err = id.Claims(&found)
	}
	if err != nil {
		return nil, denied("the identity provider's ID token is not valid: %.300s", err)
	}
	if party := found.text("azp"); party != "" && party != p.rules.ClientID {
		return nil, denied("the identity provider's ID token was issued to another client, %.100q", party)
	}
	return found, nil
}

// complete adds the claims that many providers give only at their UserInfo endpoint.
func (p *provider) complete(ctx context.Context, token *oauth2.Token, known claims) error {
	if (known[p.rules.UserClaim] != nil && known[p.rules.GroupsClaim] != nil) || p.UserInfoEndpoint() == "" {
		return nil
	}
	var more claims
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = info.Claims(&more)
	}
	if err != nil {
		return providerError(err)
	}
	if subject := known.text("sub"); subject != "" && subject != info.Subject {
		return denied("the identity provider's user information is about another user than its ID token")
	}
	maps.Copy(more, known)
	maps.Copy(known, more)
	return nil
}
