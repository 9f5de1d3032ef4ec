package rpc

import (
	"context"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// SignInPath is the console's page that takes a link.
const SignInPath = "/console/sign-in"

const usualLinkLifetime, maxLinkLifetime = 10 * time.Minute, time.Hour

// CreateConsoleLink implements ebb.v1.EbbService. The secret is in the fragment, which a browser
// keeps out of its requests: no proxy logs it, and no preview of the link uses it up.
func (s *Server) CreateConsoleLink(ctx context.Context, r *ebbv1.CreateConsoleLinkRequest) (*ebbv1.ConsoleLink, error) {
	lifetime, err := durationUpTo("lifetime", r.GetLifetime(), usualLinkLifetime, maxLinkLifetime)
	if err != nil {
		return nil, err
	}
	expiry := time.Now().Add(lifetime)
	secret, err := s.Passes.Issue(ctx, signin.Link, signin.Pass{Token: bearer(ctx), ExpiresAt: expiry})
	if err != nil {
		return nil, unavailable(err)
	}
	return &ebbv1.ConsoleLink{Path: SignInPath + "#" + string(secret), ExpireTime: codec.EncodeTime(expiry)}, nil
}
