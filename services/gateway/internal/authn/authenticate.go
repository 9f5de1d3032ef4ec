package authn

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

const (
	// lookupsPerSecond is how often unknown tokens may send the gateway to the log.
	lookupsPerSecond = 20
	// maxWaiting calls may wait for such a lookup. Each holds some of its request in memory.
	maxWaiting    = 1024
	lookupTimeout = 5 * time.Second
)

var (
	errRevoked   = status.Error(codes.Unauthenticated, "the token has been revoked")
	errSuspended = status.Error(codes.Unauthenticated,
		"the identity provider no longer confirms your account or this role; sign on again with ebb login")
)

func errExpired(grant Grant) error {
	return status.Errorf(codes.Unauthenticated,
		"the token expired at %s; run ebb login, or ask an admin for another", grant.ExpiresAt.UTC().Format(time.RFC3339))
}

// A View knows the tokens in the log, up to some position.
type View interface {
	Grant(token Token) (Grant, bool)
	Named(id ID) (Grant, bool)
	// Suspended reports whether a token is from sign-on, and the provider no longer vouches for its user and role.
	Suspended(grant Grant, now time.Time) bool
	// Revocation returns a channel that closes when the token is revoked or suspended.
	Revocation(id ID) <-chan struct{}
	// Reach returns once the view includes a position of the log.
	Reach(ctx context.Context, position uint64) error
}

// An Authenticator checks the token of every call.
type Authenticator struct {
	view     View
	jobKeys  JobKeys
	log      port.LogReader
	stopping <-chan struct{}

	waiting    atomic.Int64
	lookups    singleflight.Group
	lookupRate *rate.Limiter
}

// NewAuthenticator returns an Authenticator that also ends long-lived calls when stopping closes.
func NewAuthenticator(view View, jobKeys JobKeys, log port.LogReader, stopping <-chan struct{}) *Authenticator {
	return &Authenticator{
		view: view, jobKeys: jobKeys, log: log, stopping: stopping, lookupRate: rate.NewLimiter(lookupsPerSecond, 1),
	}
}

// Authenticate returns the grant of a call's token, if the token is known and has not expired or been revoked.
func (a *Authenticator) Authenticate(ctx context.Context) (Grant, error) {
	token := BearerToken(ctx)
	if token == "" {
		return Grant{}, status.Error(codes.Unauthenticated, `expected the header "Authorization: Bearer TOKEN"`)
	}
	if attempt, ofJob := token.attempt(); ofJob {
		return a.authenticateJob(ctx, token, attempt)
	}
	grant, ok := a.view.Grant(token)
	if !ok || a.view.Suspended(grant, time.Now()) { // the token, or its user's last login, may be newer than the view
		if err := a.catchUp(ctx); err != nil {
			return Grant{}, err
		}
		grant, ok = a.view.Grant(token)
	}
	switch {
	case !ok:
		return Grant{}, status.Error(codes.Unauthenticated, "the token is not one of this cluster's")
	case grant.Revoked():
		return Grant{}, errRevoked
	case !grant.InForce(time.Now()):
		return Grant{}, errExpired(grant)
	case a.view.Suspended(grant, time.Now()):
		return Grant{}, errSuspended
	}
	return grant, nil
}

// catchUp brings the view up to date. There may be any number of unknown callers, so they share one query of the
// log, which is made after the last of them has arrived.
func (a *Authenticator) catchUp(ctx context.Context) error {
	defer a.waiting.Add(-1)
	if a.waiting.Add(1) > maxWaiting {
		return status.Error(codes.Unavailable,
			"too many calls wait for their tokens to be looked up; try again shortly")
	}
	answer, err, _ := a.lookups.Do("", func() (any, error) {
		time.Sleep(a.lookupRate.Reserve().Delay())
		a.lookups.Forget("")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		return a.log.Head(ctx)
	})
	if err != nil {
		return apierror.Unavailable(err)
	}
	head, _ := answer.(events.Position)
	return apierror.Unavailable(a.view.Reach(ctx, uint64(head)))
}

// BearerToken returns the token in a call's Authorization header, or the empty token.
func BearerToken(ctx context.Context) Token {
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		if scheme, token, _ := strings.Cut(headers[0], " "); strings.EqualFold(scheme, "Bearer") {
			return Token(token)
		}
	}
	return ""
}
