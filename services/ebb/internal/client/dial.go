package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"math"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/certs"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

// Dial prepares a connection, which is made when it is first used, and again when it breaks.
func (t Target) Dial(options ...grpc.DialOption) (*grpc.ClientConn, error) {
	route, err := t.Route()
	if err != nil {
		return nil, err
	}
	return dial(route, t.Token, options)
}

// Route returns how to reach a resolved target. An agent passes it on to its jobs, from which files may be hidden.
func (t Target) Route() (allocation.Gateway, error) {
	if t.route != nil {
		return *t.route, nil
	}
	if local, found, _ := findLocal(); found && t.CA == "" && local.isAt(t.Server) { // a note that cannot be read vouches for nobody
		return local.Route()
	}
	inClear, _ := strconv.ParseBool(os.Getenv("EBB_INSECURE"))
	route := allocation.Gateway{Server: t.Server, Insecure: t.Insecure || inClear}
	if t.CA == "" || !strings.HasPrefix(strings.TrimSpace(t.Server), "https:") {
		return route, nil
	}
	var err error
	if route.Authorities, err = os.ReadFile(t.CA); err != nil {
		return route, refusal.Invalid.Errorf("read the authorities to trust: %v", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(route.Authorities) {
		return route, refusal.Invalid.Errorf("%s holds no certificate, expected the authorities to trust, in PEM", t.CA)
	}
	return route, nil
}

// Dial is Target.Dial for an ebb up on this machine.
func (l Local) Dial(token string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	route, err := l.Route()
	if err != nil {
		return nil, err
	}
	return dial(route, token, options)
}

// Route is Target.Route for an ebb up on this machine, whose traffic never leaves it.
func (l Local) Route() (route allocation.Gateway, err error) {
	route = allocation.Gateway{Server: l.Server, ServerName: certs.LocalName, Insecure: true}
	if l.Certificate != "" {
		route.Authorities, err = os.ReadFile(l.Certificate)
	}
	return route, err
}

func (l Local) isAt(server string) bool {
	return strings.Replace(strings.TrimSuffix(server, "/"), "//localhost:", "//127.0.0.1:", 1) == l.Server
}

func dial(route allocation.Gateway, token string, options []grpc.DialOption) (*grpc.ClientConn, error) {
	gateways, encrypted, err := gatewaysOf(route)
	if err != nil {
		return nil, err
	}
	l := &link{TransportCredentials: insecure.NewCredentials(), address: gateways[0].Addr, encrypted: encrypted}
	if encrypted {
		roots, err := rootsOf(route)
		if err != nil {
			return nil, err
		}
		l.TransportCredentials = credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: route.ServerName,
		})
	}
	target := "passthrough:///" + l.address
	options = append(options, grpc.WithTransportCredentials(l))
	if len(gateways) > 1 {
		target, options = failoverScheme+":///"+l.address, append(options, newFailover(gateways, l).options()...)
	}
	return grpc.NewClient(target, append(options,
		grpc.WithChainUnaryInterceptor(l.explainCall, explainBadText),
		grpc.WithChainStreamInterceptor(l.explainStream),
		grpc.WithPerRPCCredentials(bearerOf(token)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second}),
		// By default it backs off for up to two minutes, which would use up much of a lease.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second,
			},
			MinConnectTimeout: 10 * time.Second,
		}))...)
}

// gatewaysOf returns those that the server names, with commas between, and whether they speak TLS.
func gatewaysOf(route allocation.Gateway) (all []resolver.Address, encrypted bool, _ error) {
	for server := range strings.SplitSeq(route.Server, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		switch {
		case err != nil || usualPorts[u.Scheme] == "" || u.Host == "":
			return nil, false, refusal.Invalid.Errorf("the server is %q, expected a URL such as http://%s",
				server, DefaultAddress)
		case len(all) > 0 && encrypted != (u.Scheme == "https"):
			return nil, false, refusal.Invalid.Errorf("the servers are %q, expected all http:// or all https://",
				route.Server)
		case u.Scheme == "http" && !route.Insecure && !isLoopback(u.Hostname()):
			return nil, false, refusal.Invalid.Errorf(
				"the token would travel unencrypted to %s; use https://, or add --insecure or set EBB_INSECURE=1 if the network is trusted", u.Host)
		}
		address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPorts[u.Scheme]))
		all, encrypted = append(all, resolver.Address{Addr: address, ServerName: address}), u.Scheme == "https"
	}
	return all, encrypted, nil
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

func rootsOf(route allocation.Gateway) (*x509.CertPool, error) {
	if len(route.Authorities) == 0 {
		return x509.SystemCertPool()
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(route.Authorities)
	return roots, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// A bearer gives each call the token, and the trace that this process was started in.
type bearer struct{ token, traceparent string }

func bearerOf(token string) bearer {
	return bearer{token, tracecontext.Traceparent(tracecontext.Join(context.Background(), os.Getenv(tracecontext.ParentVariable), ""))}
}

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	headers := map[string]string{"authorization": "Bearer " + b.token}
	if b.traceparent != "" {
		headers[tracecontext.ParentHeader] = b.traceparent
	}
	return headers, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
