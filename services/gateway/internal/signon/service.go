package signon

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"golang.org/x/oauth2"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/admission"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

const (
	// Anyone may begin to sign on, so the requests that this causes at the provider are limited.
	requestsPerSecond, requestBurst = 50, 200
	// reservedName is that of the cluster's first admin, whose jobs and tokens nobody may take over.
	reservedName = "admin"
	maxSubject   = 255
)

// A Service signs users on. It keeps nothing between the steps of a login, so any gateway can take any step.
type Service struct {
	ebbv1.UnsafeSignOnServiceServer // so that a missing method does not compile

	Config   *view.Config
	Tokens   *view.Tokens
	Commands *command.Sender
	Renewals *Renewals
	// Secret is empty for a public client.
	Secret string
	Logger *slog.Logger

	requests admission.Rates
}

// Enabled reports whether the cluster has an identity provider.
func (s *Service) Enabled() bool {
	inForce, _ := s.Config.Config()
	return inForce.SignOn.Enabled()
}

// connect begins a step of a login.
func (s *Service) connect(ctx context.Context) (*provider, error) {
	if wait := s.requests.Take("", requestsPerSecond, requestBurst, time.Now()); wait > 0 {
		return nil, apierror.RetryLater(ctx, wait, "too many people are signing on at once; try again shortly")
	}
	if err := s.Config.Sync(ctx); err != nil {
		return nil, apierror.Unavailable(err)
	}
	inForce, _ := s.Config.Config()
	return discover(ctx, inForce.SignOn, s.Secret)
}

// A login is what a user asks for when they sign on.
type login struct {
	nonce    string     // empty in the device flow, which has none
	role     event.Role // 0 for their default
	lifetime time.Duration
}

// admit turns the provider's answer into a token of Ebb's own.
func (s *Service) admit(ctx context.Context, p *provider, answer *oauth2.Token, l login) (*ebbv1.Token, error) {
	known, err := p.verify(ctx, answer)
	switch {
	case err != nil:
		return nil, err
	case known.text("sub") == "" || len(known.text("sub")) > maxSubject:
		return nil, denied("the identity provider gave no ID token with a subject")
	case known.text("nonce") != l.nonce:
		return nil, denied("the identity provider's ID token belongs to another login")
	}
	if err := p.complete(ctx, answer, known); err != nil {
		return nil, err
	}
	account := s.accountOf(p, known)
	role, err := roleOf(p.rules, account, l.role)
	if err != nil {
		return nil, err
	}
	if err := s.confirm(ctx, account); err != nil {
		return nil, err
	}
	if err := s.Renewals.Put(ctx, account, answer.RefreshToken); err != nil {
		return nil, apierror.Unavailable(err)
	}
	return s.grant(ctx, account.User, role, l.lifetime)
}

func (s *Service) accountOf(p *provider, known claims) accounts.Account {
	inForce, _ := s.Config.Config()
	account := accounts.Account{
		User: known.text(p.rules.UserClaim), Issuer: p.rules.Issuer, Subject: known.text("sub"), Email: known.email(),
		Groups: inForce.NamedGroups(known.list(p.rules.GroupsClaim)), ExpiresAt: time.Now().Add(p.rules.MaxAge),
	}
	if p.rules.UserClaim == "email" { // anyone could claim an address that is not verified
		account.User = account.Email
	}
	return account
}

// roleOf checks an account, and returns the role that its login gets.
func roleOf(rules config.SignOnRules, account accounts.Account, asked event.Role) (event.Role, error) {
	roles := accounts.Roles(rules, account)
	switch _, err := config.ParseUser(account.User); {
	case err != nil:
		return 0, denied("the identity provider's claim %s is %.140q, %v; an admin can set sign_on.user_claim to another",
			rules.UserClaim, account.User, err)
	case account.User == reservedName:
		return 0, denied("the name %s belongs to the cluster's own admin, so nobody can sign on with it", reservedName)
	case len(roles) == 0:
		return 0, denied("%s is in no group that sign_on.roles lists (by the claim %s); ask to be added to one",
			account.User, rules.GroupsClaim)
	case asked != 0 && (asked.OfMachine() || !accounts.MayActAs(rules, account, asked)):
		return 0, denied("the groups of %s do not give the role %s", account.User, show.Word(ebbv1.Role(asked)))
	}
	return cmp.Or(asked, roles[0]), nil
}

func (s *Service) confirm(ctx context.Context, account accounts.Account) error {
	_, err := s.Commands.To(ctx, bus.Gateway, &busv1.Command{
		Kind: &busv1.Command_ConfirmAccount{ConfirmAccount: codec.EncodeAccount(account)},
	})
	return err
}

func (s *Service) grant(ctx context.Context, user string, role event.Role, lifetime time.Duration) (*ebbv1.Token, error) {
	secret := authn.NewToken()
	granted := event.TokenGranted{
		Hash: secret.Hash(), Subject: user, Role: role, ExpiresAt: time.Now().Add(lifetime), FromSignOn: true,
	}
	command := &busv1.Command{Kind: &busv1.Command_Grant{Grant: codec.EncodeGrant(granted)}}
	if _, err := s.Commands.To(authn.WithGrant(ctx, authn.Grant{TokenGranted: granted}), bus.Gateway, command); err != nil {
		return nil, err
	}
	token := s.Tokens.Get(authn.IDOf(granted.Hash))
	token.Secret = string(secret)
	return token, nil
}

// parseRole returns the role that a login asks for, which is 0 for the default.
func parseRole(role ebbv1.Role) (event.Role, error) {
	if ebbv1.Role_name[int32(role)] == "" {
		return 0, apierror.Invalid("role is %d, expected one such as ROLE_MEMBER", role)
	}
	return event.Role(role), nil
}
