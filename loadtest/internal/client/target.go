// Package client connects to a cluster's gateways. When a gateway fails, it tries the next one.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// A Target is a cluster, and the token to show it.
type Target struct {
	// Servers are the URLs of its gateways.
	Servers []string
	Token   string
	// CAFile has the authorities to trust. Left out, they are the system's.
	CAFile string
	// Insecure lets the token travel unencrypted beyond loopback.
	Insecure bool
}

// Dial prepares a connection to one server. It gives up on a silent one as soon as ebb does.
func (t Target) Dial(server string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	address, security, err := t.locate(server)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("passthrough:///"+address, append(options,
		grpc.WithTransportCredentials(security),
		grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + t.Token}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second,
			},
			MinConnectTimeout: 10 * time.Second,
		}))...)
}

func (t Target) locate(server string) (address string, _ credentials.TransportCredentials, _ error) {
	u, err := url.Parse(server)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return "", nil, fmt.Errorf("the server is %q, expected a URL such as http://127.0.0.1:7433", server)
	}
	host := u.Hostname()
	if u.Scheme == "http" {
		if !t.Insecure && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return "", nil, fmt.Errorf("the token would travel unencrypted to %s; use https://, or add --insecure",
				u.Host)
		}
		return net.JoinHostPort(host, cmp.Or(u.Port(), "80")), insecure.NewCredentials(), nil
	}
	address = net.JoinHostPort(host, cmp.Or(u.Port(), "443"))
	if t.CAFile == "" {
		return address, credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12}), nil
	}
	security, err := credentials.NewClientTLSFromFile(t.CAFile, "")
	return address, security, err
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
