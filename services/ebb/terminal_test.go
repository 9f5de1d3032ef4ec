package main

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// A screen is ebb in a real pseudo-terminal.
type screen struct {
	t              *testing.T
	command        *exec.Cmd
	master, device *os.File
	settings       term.State
	exited         chan struct{}

	mu     sync.Mutex
	unread string
}

func (c *cluster) inTerminal(args ...string) *screen {
	master, device, err := pty.Open()
	must(0, err)
	s := &screen{
		t: c.t, command: c.command(c.t.Context(), args...), master: master, device: device, exited: make(chan struct{}),
	}
	s.resize(30, 100)
	s.settings = *must(term.GetState(int(device.Fd())))
	s.command.Env = append([]string{"TERM=vt220"}, c.env...)
	s.command.Stdin, s.command.Stdout, s.command.Stderr = device, device, device
	s.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(0, s.command.Start())
	go io.Copy(s, master) //nolint:errcheck // it ends when the device is closed
	go func() {
		_ = s.command.Wait() // exits looks at ProcessState
		close(s.exited)
	}()
	c.t.Cleanup(func() { _, _ = device.Close(), master.Close() })
	return s
}

func (s *screen) Write(shown []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread += string(shown)
	return len(shown), nil
}

func (s *screen) press(keys string) { must(s.master.WriteString(keys)) }

func (s *screen) resize(rows, columns uint16) {
	must(0, pty.Setsize(s.master, &pty.Winsize{Rows: rows, Cols: columns}))
}

// shows waits for each text in turn, and returns what came before the last.
func (s *screen) shows(texts ...string) (before string) {
	s.t.Helper()
	for _, text := range texts {
		for deadline, found := time.Now().Add(patience), false; !found; time.Sleep(5 * time.Millisecond) {
			s.mu.Lock()
			var after string
			before, after, found = strings.Cut(s.unread, text)
			if found {
				s.unread = after
			}
			s.mu.Unlock()
			if !found && time.Now().After(deadline) {
				s.t.Fatalf("the terminal never showed %q, but:\n%s", text, before)
			}
		}
	}
	return before
}

// exits also checks that the terminal is left as it was found.
func (s *screen) exits(code int) {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.shows("that ebb has ended")
	}
	if got := s.command.ProcessState.ExitCode(); got != code {
		s.t.Errorf("%v exited with %d, want %d", s.command.Args, got, code)
	}
	if *must(term.GetState(int(s.device.Fd()))) != s.settings {
		s.t.Errorf("%v did not restore its terminal", s.command.Args)
	}
}

// A cable leads to the gateway, and can be pulled.
type cable struct {
	url   string
	mu    sync.Mutex
	conns []net.Conn
}

func (c *cluster) cable() *cable {
	listener := must(new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0"))
	c.t.Cleanup(func() { _ = listener.Close() })
	w, gateway := &cable{url: "http://" + listener.Addr().String()}, strings.TrimPrefix(c.url, "http://")
	join := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", gateway)
			if err != nil {
				_ = near.Close()
				continue
			}
			w.mu.Lock()
			w.conns = append(w.conns, near)
			w.mu.Unlock()
			go join(near, far)
			go join(far, near)
		}
	}()
	return w
}

func (w *cable) pull() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		_ = conn.Close()
	}
}
