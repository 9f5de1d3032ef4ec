// Package transport serves gRPC, REST and the console on one port. It limits connections and slow clients, turns
// REST requests into gRPC calls, and passes every call through authn, authz and admission.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/soheilhy/cmux"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// A Server serves gRPC and HTTP on one port. A client that speaks nothing but HTTP/2, as gRPC's libraries do, is
// served by gRPC's own transport, which takes half the time of net/http's for a call.
type Server struct {
	limits *Limits
	web    *http.Server
	grpc   *grpc.Server
	secure bool
}

// NewServer returns a Server that gives all other clients to the handler. With a nil config, it serves without TLS.
func NewServer(limits *Limits, api *API, handler http.Handler, config *tls.Config) *Server {
	s := &Server{limits: limits, web: limits.web(handler), secure: config != nil}
	s.web.ErrorLog = errorLog(api.Logger)
	var options []grpc.ServerOption
	if s.secure {
		s.web.TLSConfig = config.Clone()
		s.web.TLSConfig.SessionTicketsDisabled = true
		s.web.TLSConfig.GetConfigForClient = keepHandshakeDeadline
		options = append(options, grpc.Creds(credentials.NewTLS(s.web.TLSConfig)))
	}
	s.grpc = limits.grpc(api, options...)
	return s
}

// Serve returns once Shutdown has been called, or the listener is closed.
func (s *Server) Serve(listener net.Listener) {
	port := cmux.New(countingListener{listener, s.limits, s.web.ErrorLog})
	port.SetReadTimeout(s.limits.Handshake)
	grpcClients, webClients := port.MatchWithWriters(s.isGRPCClient), port.MatchWithWriters(isInTime)
	go port.Serve()              //nolint:errcheck // it ends when the listener is closed
	go s.grpc.Serve(grpcClients) //nolint:errcheck // the same
	if s.secure {
		_ = s.web.ServeTLS(webClients, "", "") // the same
	} else {
		_ = s.web.Serve(webClients)
	}
}

// Shutdown lets the calls under way finish until the context ends, and closes every connection.
func (s *Server) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	var finishing sync.WaitGroup
	finishing.Go(s.grpc.GracefulStop)
	_, _ = s.web.Shutdown(ctx), s.web.Close() // what the first leaves, the second closes
	finishing.Wait()
}

// isGRPCClient leaves a connection that is over a limit to net/http, which can refuse it in any protocol.
func (s *Server) isGRPCClient(w io.Writer, start io.Reader) bool {
	switch conn := counted(w); {
	case conn.turnedAway != "":
		return false
	case s.secure:
		return offersOnlyHTTP2(conn, start)
	default:
		return cmux.HTTP2()(start)
	}
}

// isInTime has cmux close a connection that has used up its time for the handshake.
func isInTime(w io.Writer, _ io.Reader) bool { return time.Now().Before(counted(w).handshakeBy) }

// keepHandshakeDeadline counts the time that the ClientHello took, since each server starts its own clock after it.
func keepHandshakeDeadline(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	return nil, hello.Conn.SetDeadline(counted(hello.Conn).handshakeBy)
}

// offersOnlyHTTP2 reads a TLS ClientHello without answering it. A browser also offers HTTP/1.1.
func offersOnlyHTTP2(conn net.Conn, start io.Reader) bool {
	var offered []string
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		offered = hello.SupportedProtos
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(readOnlyConn{conn, start}, config).HandshakeContext(context.Background()) // it always fails
	return slices.Contains(offered, "h2") && !slices.Contains(offered, "http/1.1")
}

type readOnlyConn struct {
	net.Conn
	reader io.Reader
}

func (c readOnlyConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
func (readOnlyConn) Write([]byte) (int, error)       { return 0, errors.ErrUnsupported }
