package console

import (
	"errors"
	"net/http"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
)

// sessionHeader carries a session's secret. The console sets no cookie, because a browser sends a cookie to every port
// of a host, including a job's web server. Only the console's own script can read the secret and set this header, so
// no other site can forge a request either.
const sessionHeader = "Ebb-Session"

var (
	errEnded = status.Error(codes.Unauthenticated, "your session has ended")
	errSpent = status.Error(codes.Unauthenticated,
		"that link has been used or has expired; ebb console prints another")
	errNoToken = status.Error(codes.Unauthenticated, "that is not a token; tokens begin with ebb_")
	errNoUser  = status.Error(codes.Unauthenticated, "that is a node's or a bridge's token, and the console needs a user's")
)

// anonymousPage answers a request without a session, which includes every navigation. If the browser has a session,
// the page's script repeats the request with the session and shows that answer instead.
var anonymousPage = page{
	template: "signin", status: http.StatusUnauthorized, Title: "Console", Still: true, Anonymous: true,
}

func (v *visit) secret() signin.Secret { return signin.Secret(v.r.Header.Get(sessionHeader)) }

// resume takes up the session that the request names.
func (v *visit) resume() error {
	session, err := v.Passes.Find(v.ctx, signin.Session, v.secret())
	if err != nil {
		return orUnknown(err, errEnded)
	}
	return v.identify(session.Token)
}

// identify makes the visit's calls carry a token, if that is in force.
func (v *visit) identify(token authn.Token) error {
	v.ctx = metadata.AppendToOutgoingContext(v.ctx, "authorization", "Bearer "+string(token))
	identity, err := v.API.GetIdentity(v.ctx, &ebbv1.GetIdentityRequest{})
	if err != nil {
		return err
	}
	if identity.GetToken().GetUser() == "" {
		return errNoUser
	}
	v.Who = identity.GetToken()
	return nil
}

func orUnknown(err, unknown error) error {
	if errors.Is(err, signin.ErrUnknown) {
		return unknown
	}
	return status.Error(codes.Unavailable, err.Error())
}

func (v *visit) signIn() (page, error) {
	token := authn.Token(strings.TrimSpace(v.r.PostFormValue("token")))
	if secret := v.r.PostFormValue("link"); secret != "" {
		link, err := v.Passes.Take(v.ctx, signin.Link, signin.Secret(secret))
		if err != nil {
			return page{}, orUnknown(err, errSpent)
		}
		token = link.Token
	}
	if token == "" ||
		strings.ContainsFunc(string(token), func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return page{}, errNoToken
	}
	return v.beginSession(signin.Pass{Token: token})
}

func (v *visit) beginSession(pass signin.Pass) (page, error) {
	if err := v.identify(pass.Token); err != nil {
		return page{}, err
	}
	if v.secret() != "" { // the browser is about to forget this session, and could then never end it
		if _, err := v.signOut(); err != nil {
			return page{}, err
		}
	}
	pass.ExpiresAt = v.Now.Add(signin.MaxLifetime)
	secret, err := v.Passes.Issue(v.ctx, signin.Session, pass)
	if err != nil {
		return page{}, status.Error(codes.Unavailable, err.Error())
	}
	v.w.Header().Set(sessionHeader, string(secret))
	return done, nil
}

func (v *visit) signOut() (page, error) {
	pass, err := v.Passes.Take(v.ctx, signin.Session, v.secret())
	if err != nil && !errors.Is(err, signin.ErrUnknown) {
		return page{}, status.Error(codes.Unavailable, err.Error())
	}
	if pass.OwnsToken {
		ctx := metadata.NewOutgoingContext(v.ctx, metadata.Pairs("authorization", "Bearer "+string(pass.Token)))
		// This only tidies the list of tokens. Nobody knows the token any more, and it expires within hours.
		_, _ = v.API.RevokeToken(ctx, &ebbv1.RevokeTokenRequest{Id: string(authn.IDOf(pass.Token.Hash()))})
	}
	return done, nil
}
