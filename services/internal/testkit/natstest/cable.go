package natstest

import (
	"net"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
)

// A Cable is a connection whose client can be made deaf, as by a pause or a network that drops packets.
type Cable struct {
	*nats.Conn
	server  nats.InProcessConnProvider
	hearing sync.RWMutex
}

// Plug makes another connection to the server of one that Start returned.
func Plug(t *testing.T, like *nats.Conn) *Cable {
	t.Helper()
	c := &Cable{server: like.Opts.InProcessServer}
	var err error
	if c.Conn, err = nats.Connect("", nats.InProcessServer(c)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Deafen holds back what the server sends until the function that it returns is called.
func (c *Cable) Deafen() (restore func()) {
	c.hearing.Lock()
	return sync.OnceFunc(c.hearing.Unlock)
}

// InProcessConn implements nats.InProcessConnProvider. A buffer in between keeps the server from
// taking a deaf client for a slow one.
func (c *Cable) InProcessConn() (net.Conn, error) {
	conn, err := c.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	e := &earpiece{Conn: conn, cable: c, heard: make(chan []byte, 1<<16)}
	go func() {
		defer close(e.heard)
		for {
			data := make([]byte, 4096)
			n, err := conn.Read(data)
			if err != nil {
				return
			}
			e.heard <- data[:n]
		}
	}()
	return e, nil
}

type earpiece struct {
	net.Conn
	cable *Cable
	heard chan []byte
	rest  []byte
}

func (e *earpiece) Read(into []byte) (int, error) {
	if len(e.rest) == 0 {
		var open bool
		e.rest, open = <-e.heard
		if !open {
			return 0, net.ErrClosed
		}
	}
	e.cable.hearing.RLock()
	defer e.cable.hearing.RUnlock()
	n := copy(into, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}
