package signon

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/oauth2"
	"golang.org/x/sync/errgroup"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	// Accounts are looked at this many times in each sign_on.recheck_every, and at least every longestPause.
	passesPerRecheck = 10
	longestPause     = 10 * time.Second
	rechecksAtOnce   = 4
)

// KeepChecked asks the provider about each account when it is due, until the context ends. Every gateway does this.
func (s *Service) KeepChecked(ctx context.Context) {
	for ctx.Err() == nil {
		inForce, _ := s.Config.Config()
		if err := s.checkAll(ctx, inForce.SignOn); err != nil && ctx.Err() == nil {
			s.Logger.Warn("some accounts could not be checked with the identity provider", "error", err)
		}
		retry.Sleep(ctx, min(cmp.Or(inForce.SignOn.RecheckEvery/passesPerRecheck, longestPause), longestPause))
	}
}

func (s *Service) checkAll(ctx context.Context, rules config.SignOnRules) error {
	active := slices.DeleteFunc(s.Tokens.Accounts(), func(a accounts.Account) bool { return a.ExpiresAt.IsZero() })
	if len(active) == 0 {
		return nil
	}
	if err := s.Tokens.Sync(ctx); err != nil { // a gateway that has lost the log must suspend nobody
		return err
	}
	kv, err := s.Renewals.bucket(ctx)
	if err != nil {
		return err
	}
	connect := sync.OnceValues(func() (*provider, error) { return discover(ctx, rules, s.Secret) })
	var group errgroup.Group
	group.SetLimit(rechecksAtOnce)
	for _, account := range s.Tokens.Accounts() {
		group.Go(func() error {
			if account.ExpiresAt.IsZero() {
				return nil
			}
			if account.Issuer != rules.Issuer || !time.Now().Before(account.ExpiresAt) {
				return s.suspend(ctx, account, "the identity provider has not confirmed the account in time")
			}
			due, err := claim(ctx, kv, account, rules.RecheckEvery)
			if due == nil {
				return err
			}
			p, err := connect()
			if err != nil {
				return err
			}
			return s.recheck(ctx, p, kv, account, due)
		})
	}
	return group.Wait()
}

// recheck suspends an account only if the provider refuses it. Through an outage it lasts until it expires.
func (s *Service) recheck(
	ctx context.Context, p *provider, kv jetstream.KeyValue, old accounts.Account, due *renewal,
) error {
	ctx, cancel := context.WithTimeout(ctx, 2*providerTimeout)
	defer cancel()
	answer, err := p.client.TokenSource(ctx, &oauth2.Token{RefreshToken: due.RefreshToken}).Token()
	refused := errorCode(err) == "invalid_grant"
	if err != nil && !refused {
		return providerError(err)
	}
	if !refused {
		due.RefreshToken = answer.RefreshToken
	}
	if saved, err := due.save(ctx, kv); !saved {
		return err
	}
	if refused {
		return s.suspend(ctx, old, "the identity provider has ended the user's session")
	}
	known, err := p.verify(ctx, answer)
	if err == nil {
		err = p.complete(ctx, answer, known)
	}
	if err != nil {
		return err
	}
	fresh := s.accountOf(p, known)
	fresh.User = old.User // a new name takes a new login
	switch {
	case fresh.Subject != old.Subject:
		return s.suspend(ctx, old, "the identity provider answered for another user")
	case slices.Equal(fresh.Groups, old.Groups) && fresh.Email == old.Email && time.Until(old.ExpiresAt) > p.rules.MaxAge/2:
		return nil // the log is permanent, so it is not told of every check
	}
	return s.confirm(ctx, fresh)
}

func (s *Service) suspend(ctx context.Context, account accounts.Account, reason string) error {
	_, err := s.Commands.To(ctx, bus.Gateway, &busv1.Command{
		Kind: &busv1.Command_SuspendAccount{SuspendAccount: &ebbv1.AccountSuspended{User: account.User, Reason: reason}},
	})
	return err
}
