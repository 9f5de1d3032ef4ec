package signon

import (
	"cmp"
	"context"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
)

const (
	deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"
	// usualInterval is RFC 8628's, for a provider that names none.
	usualInterval = 5 * time.Second
	maxLogin      = 4096
)

// StartLogin implements ebb.v1.SignOnService.
func (s *Service) StartLogin(ctx context.Context, _ *ebbv1.StartLoginRequest) (*ebbv1.StartLoginResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	p, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if p.client.Endpoint.DeviceAuthURL == "" {
		return nil, status.Error(codes.Unimplemented, "the identity provider does not offer the device flow")
	}
	verifier := oauth2.GenerateVerifier() // a provider that requires PKCE of a client does so in this flow too
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if s.Secret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", s.Secret))
	}
	begun, err := p.client.DeviceAuth(ctx, options...)
	if err != nil {
		return nil, providerError(err)
	}
	return &ebbv1.StartLoginResponse{
		Url: cmp.Or(begun.VerificationURIComplete, begun.VerificationURI), UserCode: begun.UserCode,
		Login:    verifier + " " + begun.DeviceCode,
		Interval: durationpb.New(cmp.Or(time.Duration(begun.Interval)*time.Second, usualInterval)),
	}, nil
}

// FinishLogin implements ebb.v1.SignOnService.
func (s *Service) FinishLogin(ctx context.Context, r *ebbv1.FinishLoginRequest) (*ebbv1.FinishLoginResponse, error) {
	verifier, deviceCode, _ := strings.Cut(r.GetLogin(), " ")
	if deviceCode == "" || len(r.GetLogin()) > maxLogin {
		return nil, apierror.Invalid("login is not one that StartLogin returned")
	}
	role, err := parseRole(r.GetRole())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*providerTimeout)
	defer cancel()
	p, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	// The library's own device call waits until the user has answered. Here the client does the waiting.
	answer, err := p.client.Exchange(ctx, "", oauth2.VerifierOption(verifier),
		oauth2.SetAuthURLParam("grant_type", deviceGrant), oauth2.SetAuthURLParam("device_code", deviceCode))
	switch code := errorCode(err); {
	case code == "authorization_pending" || code == "slow_down":
		return &ebbv1.FinishLoginResponse{SlowDown: code == "slow_down"}, nil
	case err != nil:
		return nil, providerError(err)
	}
	token, err := s.admit(ctx, p, answer, login{role: role, lifetime: authn.UsualLifetime})
	return &ebbv1.FinishLoginResponse{Token: token}, err
}
