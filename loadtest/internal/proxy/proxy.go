// Package proxy forwards TCP connections over loopback. A test can cut the link to simulate a network failure.
package proxy

import (
	"context"
	"net"
	"sync"
)

// A Link is one party's network. The zero Link is whole, and leads nowhere yet.
type Link struct {
	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*net.TCPConn]bool
	refusing  bool
	mended    chan struct{} // nil unless it is a black hole
}

// Forward returns an address at which the link leads to another.
func (l *Link) Forward(ctx context.Context, to string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners = append(l.listeners, listener)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(context.WithoutCancel(ctx), near.(*net.TCPConn), to)
		}
	}()
	return listener.Addr().String(), nil
}

// Reset breaks every connection, and each new one until the link is mended.
func (l *Link) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = true
	for conn := range l.conns {
		reset(conn)
	}
}

// BlackHole passes nothing on and tells neither end. Like TCP, it delivers what was sent meanwhile
// once the link is mended, however stale that is by then.
func (l *Link) BlackHole() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended == nil {
		l.mended = make(chan struct{})
	}
}

// Mend makes the link whole.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = false
	l.release()
}

// Close ends the link and all that it carries.
func (l *Link) Close() {
	l.Reset()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, listener := range l.listeners {
		listener.Close()
	}
	l.release()
}

func (l *Link) release() {
	if l.mended != nil {
		close(l.mended)
		l.mended = nil
	}
}

func (l *Link) awaitWhole() {
	l.mu.Lock()
	mended := l.mended
	l.mu.Unlock()
	if mended != nil {
		<-mended
	}
}

func reset(conn *net.TCPConn) {
	_, _ = conn.SetLinger(0), conn.Close() // it may be closed already
}

func (l *Link) admit(conn *net.TCPConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusing {
		reset(conn)
		return false
	}
	if l.conns == nil {
		l.conns = map[*net.TCPConn]bool{}
	}
	l.conns[conn] = true
	return true
}

func (l *Link) drop(conn *net.TCPConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, conn)
	_ = conn.Close() // as above
}

func (l *Link) carry(ctx context.Context, near *net.TCPConn, to string) {
	if !l.admit(near) {
		return
	}
	defer l.drop(near)
	l.awaitWhole()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return
	}
	far := conn.(*net.TCPConn)
	if !l.admit(far) {
		return
	}
	defer l.drop(far)
	var directions sync.WaitGroup
	directions.Go(func() { l.pump(far, near) })
	directions.Go(func() { l.pump(near, far) })
	directions.Wait()
}

// pump copies one direction, and then its end.
func (l *Link) pump(to, from *net.TCPConn) {
	defer to.CloseWrite() //nolint:errcheck // the other direction finds out
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		l.awaitWhole()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
