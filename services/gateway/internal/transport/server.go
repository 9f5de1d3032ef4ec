// Package transport serves gRPC, REST and the console on one port. It limits connections and slow clients, turns
// REST requests into gRPC calls, and passes every call through authn, authz and admission.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"

)

// A Server serves gRPC and REST on one port. A client that speaks nothing but HTTP/2, as gRPC's
// libraries do, is served by gRPC's own transport, which takes half the time of net/http's for a call.
type Server struct {
	limits *Limits
	web    *http.Server
	calls  *grpc.Server
	secure *tls.Config // nil to serve in clear
}

// NewServer returns a Server within the limits. The handler takes all but those clients.
func NewServer(l *Limits, a *API, handler http.Handler, secure *tls.Config) *Server {
	e := &Server{limits: l, web: l.web(handler), calls: l.grpc(a), secure: secure}
	e.web.ErrorLog = errorLog(a.Logger)
	return e
}

// Serve returns once Shutdown has been called, or the listener is closed.
func (e *Server) Serve(listener net.Listener) {
	web, calls := newLane(listener), newLane(listener)
	defer web.shut()
	defer calls.shut()
	go e.web.Serve(web)     //nolint:errcheck // it ends with its lane
	go e.calls.Serve(calls) //nolint:errcheck // the same
	for delays := backoff.NewExponentialBackOff(); ; {
		conn, err := listener.Accept()
		switch tcp, ok := conn.(*net.TCPConn); {
		case errors.Is(err, net.ErrClosed):
			return
		case !ok: // as when the process is out of files
			e.web.ErrorLog.Print("Accept error: ", err)
			time.Sleep(delays.NextBackOff())
		default:
			delays.Reset()
			go e.sort(e.limits.admit(tcp), web, calls)
		}
	}
}

func (e *Server) sort(v *countedConn, web, calls *lane) {
	_ = v.SetDeadline(time.Now().Add(handshakeTimeout)) // it fails for one that is closed, as then does the rest
	conn, onlyHTTP2, err := e.greet(web.open, v)
	_ = v.SetDeadline(time.Time{})
	switch {
	case err != nil:
		_ = v.Close() // nothing was asked
	case onlyHTTP2 && v.turnedAway == "":
		calls.take(conn)
	default:
		web.take(conn)
	}
}

// greet finds out what a client speaks, and reads none of its request.
func (e *Server) greet(ctx context.Context, v *countedConn) (_ net.Conn, onlyHTTP2 bool, _ error) {
	if e.secure == nil {
		onlyHTTP2, err := beginsHTTP2(v)
		return v, onlyHTTP2, err
	}
	config := e.secure.Clone()
	config.NextProtos, config.SessionTicketsDisabled = []string{"h2", "http/1.1"}, true // a clone's tickets would be of no use to the next
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		onlyHTTP2 = slices.Contains(hello.SupportedProtos, "h2") && !slices.Contains(hello.SupportedProtos, "http/1.1")
		return config, nil
	}
	conn := tls.Server(v, config)
	shaken := conn.HandshakeContext(ctx) == nil // net/http meets a failure again, and explains it
	return conn, shaken && onlyHTTP2, nil
}

// beginsHTTP2 peeks for the method that begins its preface.
func beginsHTTP2(conn syscall.Conn) (bool, error) {
	const method = "PRI"
	raw, err := conn.SyscallConn()
	if err != nil {
		return false, err
	}
	var first [len(method)]byte
	err = raw.Read(func(socket uintptr) (done bool) {
		n, _, err := syscall.Recvfrom(int(socket), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN) && (n <= 0 || n == len(first))
	})
	return string(first[:]) == method, err
}

// Shutdown lets the calls under way finish until the context ends, and closes every connection.
func (e *Server) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, e.calls.Stop)()
	var finishing sync.WaitGroup
	finishing.Go(e.calls.GracefulStop)
	_, _ = e.web.Shutdown(ctx), e.web.Close() // what the first leaves, the second closes
	finishing.Wait()
}

// A lane is a listener for some of another's connections. Closing it closes that one.
type lane struct {
	net.Listener
	conns chan net.Conn
	open  context.Context
	shut  context.CancelFunc
}

func newLane(of net.Listener) *lane {
	l := &lane{Listener: of, conns: make(chan net.Conn)}
	l.open, l.shut = context.WithCancel(context.Background())
	return l
}

func (l *lane) take(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.open.Done():
		_ = conn.Close() // its client tries another gateway
	}
}

func (l *lane) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *lane) Close() error {
	l.shut()
	_ = l.Listener.Close() // the other lane may have been first
	return nil
}
