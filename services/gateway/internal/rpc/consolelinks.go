package rpc

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

const usualLinkLifetime, maxLinkLifetime = 10 * time.Minute, time.Hour

// consoleLinks makes links that sign a browser in to the console.
type consoleLinks struct {
	passes *signin.Store
}

// CreateConsoleLink implements ebb.v1.EbbService. The secret is in the fragment, which a browser
// keeps out of its requests: no proxy logs it, and no preview of the link uses it up.
func (s *consoleLinks) CreateConsoleLink(
	ctx context.Context, r *ebbv1.CreateConsoleLinkRequest,
) (*ebbv1.ConsoleLink, error) {
	lifetime, err := durationUpTo("lifetime", r.GetLifetime(), usualLinkLifetime, maxLinkLifetime)
	if err != nil {
		return nil, err
	}
	expiry := time.Now().Add(lifetime)
	secret, err := s.passes.Issue(ctx, signin.Link, signin.Pass{Token: authn.BearerToken(ctx), ExpiresAt: expiry})
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	return &ebbv1.ConsoleLink{Path: signin.LinkPath + "#" + string(secret), ExpireTime: codec.EncodeTime(expiry)}, nil
}
