// Package console serves the web console. It is a client of the API, and calls it with its
// visitor's token, so a page can show nothing that the API would not.
package console

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/signon"
)

const (
	root = "/console/"
	// pageTime is how long a page may wait for all its calls.
	pageTime = 20 * time.Second
	maxForm  = 16 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// A Console keeps nothing between requests, so any gateway can answer any of them.
type Console struct {
	API    ebbv1.EbbServiceClient
	Passes *signin.Store
	SignOn *signon.Service
	Logger *slog.Logger
	Demo   bool
}

// Handler serves all that is under /console/.
func (c *Console) Handler() http.Handler {
	routes := http.NewServeMux()
	for pattern, build := range map[string]func(*visit) (page, error){
		"{$}":               (*visit).cluster,
		"nodes/{name}":      (*visit).node,
		"spot":              (*visit).spot,
		"budgets":           (*visit).budgets,
		"jobs":              (*visit).jobs,
		"jobs/{id}":         (*visit).job,
		"jobs/{id}/story":   (*visit).story,
		"invoices":          (*visit).invoices,
		"invoices/{number}": (*visit).invoice,
		"events":            (*visit).events,
		"":                  func(*visit) (page, error) { return page{}, errNoPage },
	} {
		routes.Handle("GET "+root+pattern, c.signedIn(build))
	}
	routes.Handle("POST "+root+"jobs/{id}/cancel", c.signedIn((*visit).cancel))
	routes.Handle("GET "+signin.LinkPath, c.signedIn(func(*visit) (page, error) { return page{redirect: root}, nil }))
	routes.Handle("POST "+signin.LinkPath, c.toAnyone((*visit).signIn))
	routes.Handle("GET "+signOnPath, c.signedIn(func(*visit) (page, error) { return page{redirect: root}, nil }))
	routes.Handle("POST "+signOnPath+"/start", c.toAnyone((*visit).startSignOn))
	routes.Handle("POST "+signOnPath, c.toAnyone((*visit).finishSignOn))
	routes.Handle("POST "+root+"sign-out", c.toAnyone((*visit).signOut))
	routes.HandleFunc("GET "+root+"assets/{name}", serveAsset)
	return withHeaders(http.MaxBytesHandler(routes, maxForm))
}

var errNoPage = status.Error(codes.NotFound, "the console has no such page")

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (c *Console) toAnyone(build func(*visit) (page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTime)
		defer cancel()
		v := &visit{Console: c, ctx: ctx, w: w, r: r, query: r.URL.Query(), Now: time.Now().UTC()}
		p, err := build(v)
		if err != nil {
			p = v.failure(err)
		}
		v.send(p)
	})
}

func (c *Console) signedIn(build func(*visit) (page, error)) http.Handler {
	return c.toAnyone(func(v *visit) (page, error) {
		if v.secret() == "" {
			return anonymousPage, nil
		}
		if err := v.resume(); err != nil {
			return page{}, err
		}
		return build(v)
	})
}
