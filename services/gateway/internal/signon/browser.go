package signon

import (
	"context"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// A Verifier is the secret of one login in a browser, which only that browser's tab keeps. The state, the nonce and
// the PKCE challenge are all derived from it, so an answer is of no use to any other login.
type Verifier string

func (v Verifier) derive(purpose string) string {
	return oauth2.S256ChallengeFromVerifier(purpose + " " + string(v))
}

// A Callback is what the provider sends a browser back with.
type Callback struct {
	RedirectURL             string
	State, Code             string
	Error, ErrorDescription string
}

// StartInBrowser returns the provider's page on which the user signs on.
func (s *Service) StartInBrowser(ctx context.Context, redirectURL string) (page string, _ Verifier, _ error) {
	p, err := s.connect(ctx)
	if err != nil {
		return "", "", err
	}
	v := Verifier(oauth2.GenerateVerifier())
	p.client.RedirectURL = redirectURL
	return p.client.AuthCodeURL(v.derive("state"), oauth2.S256ChallengeOption(string(v)), oidc.Nonce(v.derive("nonce"))),
		v, nil
}

// FinishInBrowser returns a token that lasts as long as a session of the console.
func (s *Service) FinishInBrowser(ctx context.Context, v Verifier, back Callback, role event.Role) (authn.Token, error) {
	switch {
	case v == "" || back.State != v.derive("state"):
		return "", denied("that answer from the identity provider is not for a login that this tab began")
	case back.Error != "":
		return "", denied("the identity provider refused: %.60s %.300s", back.Error, back.ErrorDescription)
	}
	p, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	p.client.RedirectURL = back.RedirectURL
	answer, err := p.client.Exchange(ctx, back.Code, oauth2.VerifierOption(string(v)))
	if err != nil {
		return "", providerError(err)
	}
	token, err := s.admit(ctx, p, answer, login{nonce: v.derive("nonce"), role: role, lifetime: signin.MaxLifetime})
	return authn.Token(token.GetSecret()), err
}
