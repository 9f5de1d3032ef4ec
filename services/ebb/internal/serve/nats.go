package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	// A connection that has gone silent is given up after two unanswered pings.
	pingEvery     = 2 * time.Second
	reconnectWait = 250 * time.Millisecond
	// clusterReplicas is enough to outlast the loss of one server.
	clusterReplicas = 3
)

// NATS says how to reach servers that Ebb does not run itself.
type NATS struct {
	// URL may list several, with commas between, and may hold a user and password, or a token.
	URL string
	// Credentials is a file with a user's JWT and seed.
	Credentials string
	// CA, Cert and Key are PEM files.
	CA, Cert, Key string
	// Replicas is for the streams that have to be made. 0 is three on a cluster, and else one.
	Replicas int
}

// ReplicasOn returns how many copies of a stream to ask those servers for.
func (n NATS) ReplicasOn(conn *nats.Conn) int {
	switch {
	case n.Replicas != 0:
		return n.Replicas
	case conn.ConnectedClusterName() != "":
		return clusterReplicas
	}
	return 1
}

// Connect tries once. The connection that it returns is remade for as long as it is open.
func (n NATS) Connect(name string, state *health.Part, logger *slog.Logger) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name(name), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.PingInterval(pingEvery),
		nats.IgnoreAuthErrorAbort(), // the credentials' file is read again each time, and may be renewed
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			state.Set(health.Cut)
			if !conn.IsClosed() {
				logger.Warn("the connection to NATS is lost", "error", err)
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			state.Set(health.Serving)
			logger.Info("the connection to NATS is back", "server", conn.ConnectedAddr())
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS complains", "error", err)
		}),
	}
	if n.Credentials != "" {
		options = append(options, nats.UserCredentials(n.Credentials))
	}
	if n.CA != "" {
		options = append(options, nats.RootCAs(n.CA))
	}
	if n.Cert != "" || n.Key != "" {
		options = append(options, nats.ClientCert(n.Cert, n.Key))
	}
	conn, err := nats.Connect(n.URL, options...)
	switch _, malformed := errors.AsType[*url.Error](err); {
	case malformed: // its text quotes the password
		return nil, refusal.Invalid.Errorf(
			"--nats is not a list of URLs, expected one such as tls://n1:4222,tls://n2:4222")
	case errors.Is(err, nats.ErrAuthorization):
		return nil, refusal.Invalid.Errorf(
			"NATS refuses this client; give --nats-creds, or a user and password in --nats")
	case unreachable(err):
		return nil, fmt.Errorf("connect to NATS: %w", err)
	case err != nil:
		return nil, refusal.Invalid.Errorf("connect to NATS: %v", err)
	}
	state.Set(health.Serving)
	return conn, nil
}

func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || (ok && failed.Op != "remote error") // that is a TLS alert
}

// retryStartup repeats a step of starting for as long as its failure is of a kind that may pass.
func retryStartup(ctx context.Context, logger *slog.Logger, mayPass func(error) bool, step func() error) error {
	var said string
	return retry.While(ctx, mayPass, step, backoff.WithNotify(func(err error, _ time.Duration) {
		if err.Error() != said {
			said = err.Error()
			logger.Warn("waiting to start", "error", err)
		}
	}))
}
