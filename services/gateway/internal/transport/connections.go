package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/soheilhy/cmux"
)

// Up to maxTurnedAway connections beyond a limit are kept for turnedAwayTime, to be told why. Any more are closed.
const (
	maxTurnedAway  = 64
	turnedAwayTime = 2 * time.Second
)

// A countingListener counts each connection against the limits.
type countingListener struct {
	net.Listener
	limits   *Limits
	errorLog *log.Logger
}

// Accept fails only when the listener is closed. It waits out other errors, such as having too many open files.
func (l countingListener) Accept() (net.Conn, error) {
	delays := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2,
	}
	for {
		conn, err := l.Listener.Accept()
		switch {
		case err == nil:
			return l.limits.count(conn), nil
		case errors.Is(err, net.ErrClosed):
			return nil, err
		}
		l.errorLog.Print("Accept error: ", err)
		time.Sleep(delays.NextBackOff())
	}
}

// A countedConn is counted until it is closed.
type countedConn struct {
	net.Conn
	handshakeBy time.Time
	turnedAway  string // the reason, if the connection is over a limit
	release     func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// counted unwraps a connection that came from a countingListener. Any other connection counts as within the limits.
func counted(conn io.Writer) *countedConn {
	switch conn := conn.(type) {
	case *countedConn:
		return conn
	case *cmux.MuxConn:
		return counted(conn.Conn)
	case *tls.Conn:
		return counted(conn.NetConn())
	}
	return &countedConn{}
}

func (l *Limits) count(conn net.Conn) *countedConn {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // a TCP address has both
	c := &countedConn{
		Conn: conn, handshakeBy: time.Now().Add(l.Handshake), release: sync.OnceFunc(func() { l.open.Release(host) }),
	}
	own, total := l.open.Add(host)
	switch {
	case own > l.PerAddress:
		c.turnedAway = fmt.Sprintf(
			"%s has %d connections open, the most for one address; close some, or share one between calls",
			host, l.PerAddress)
	case total > l.Connections:
		c.turnedAway = fmt.Sprintf(
			"the gateway has %d connections open, the most that it takes; try again later", l.Connections)
	default:
		return c
	}
	stay := turnedAwayTime
	if max(own-l.PerAddress, total-l.Connections) > maxTurnedAway {
		stay = 0
	}
	time.AfterFunc(stay, func() { _ = c.Close() }) // it may be closed already
	return c
}
