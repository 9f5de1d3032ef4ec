// Package engine runs ClickHouse without a separate server. It runs chDB, ClickHouse's own embedded library, in a
// supervised child process that serves HTTP on loopback. The ledger uses it like any other ClickHouse server.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

const (
	// ChildCommand is the argument with which this program must call Serve.
	ChildCommand = "ledger-engine"
	user         = "ledger"
	refetchEvery = time.Minute
	startTimeout = 5 * time.Minute
	// A dial waits this long for an engine that is on its way.
	startPatience = 5 * time.Second
	remedy        = "Install npm, or set " + LibraryVariable + " to a libchdb.so, or give --clickhouse a server's DSN"
)

// ErrUnavailable begins the error of every connection that is tried while the engine is not up.
var ErrUnavailable = errors.New("the embedded ClickHouse engine is unavailable")

// An Engine keeps one child process running.
type Engine struct {
	// Inspect, unless it is nil, is given the engine at each start, before anyone else. If it fails, or
	// the engine cannot start, the data is set aside once, for the ledger to be rebuilt from the log.
	Inspect func(context.Context, clickhouse.Options) error

	dir      string
	logger   *slog.Logger
	password string
	port     string // empty for any that is free

	mu      sync.Mutex
	address string // empty unless it is up
	problem error  // nil while it is up, or starting
}

// New returns an engine that keeps its data in a directory. It does nothing until Run.
func New(dir string, logger *slog.Logger) *Engine {
	return &Engine{dir: dir, logger: logger, password: rand.Text()}
}

// At returns an engine for other processes to share, at a DSN such as
// http://ledger:PASSWORD@127.0.0.1:8123/ebb.
func At(server clickhouse.Options, dir string, logger *slog.Logger) (*Engine, error) {
	host, port, _ := net.SplitHostPort(server.Addr[0]) // a DSN that parses has an address
	if server.Protocol != clickhouse.HTTP || server.TLS != nil || host != "127.0.0.1" || server.Auth.Username != user ||
		server.Auth.Password == "" {
		return nil, fmt.Errorf("the embedded engine serves only a DSN such as http://%s:PASSWORD@127.0.0.1:8123/ebb",
			user)
	}
	return &Engine{dir: dir, logger: logger, password: server.Auth.Password, port: port}, nil
}

// Up reports whether the engine takes connections.
func (e *Engine) Up() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.address != ""
}

// Options say how to connect. They stay good when the child is restarted on another port.
func (e *Engine) Options() clickhouse.Options {
	return clickhouse.Options{
		// Never the native protocol: that listener aborts the engine when a client disconnects.
		Protocol:    clickhouse.HTTP,
		Addr:        []string{"localhost"},
		Auth:        clickhouse.Auth{Username: user, Password: e.password},
		DialContext: e.dial,
	}
}

func (e *Engine) dial(ctx context.Context, _ string) (net.Conn, error) {
	patient, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	address, err := e.await(patient, true)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Await returns once the engine is up, or the context has ended.
func (e *Engine) Await(ctx context.Context) { _, _ = e.await(ctx, false) }

func (e *Engine) await(ctx context.Context, giveUp bool) (string, error) {
	for ; ctx.Err() == nil; retry.Sleep(ctx, 20*time.Millisecond) {
		e.mu.Lock()
		address, problem := e.address, e.problem
		e.mu.Unlock()
		if address != "" || (giveUp && problem != nil) {
			return address, problem
		}
	}
	return "", fmt.Errorf("%w: it is still being fetched or started", ErrUnavailable)
}

func (e *Engine) set(address string, problem error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if problem != nil {
		problem = fmt.Errorf("%w: %w", ErrUnavailable, problem)
		if e.problem == nil || e.problem.Error() != problem.Error() {
			e.logger.Warn("jobs run, but there are no forecasts or usage reports until the ledger catches up",
				"error", problem)
		}
	}
	e.address, e.problem = address, problem
}

// Run fetches the engine if it must, and keeps it running until the context ends.
func (e *Engine) Run(ctx context.Context) {
	var backoff retry.Backoff
	maySetAside := e.Inspect != nil
	for ctx.Err() == nil {
		library, err := Library(ctx, e.logger)
		if err != nil && ctx.Err() == nil {
			e.set("", fmt.Errorf("%w. %s", err, remedy))
			retry.Sleep(ctx, refetchEvery)
			continue
		}
		err = e.runChild(ctx, library, maySetAside)
		switch {
		case ctx.Err() != nil:
		case maySetAside && errors.Is(err, errUnusable):
			maySetAside = false
			e.setAside(err)
		default:
			e.set("", fmt.Errorf("%w. If that lasts, move %s away; it is rebuilt from the log", err, e.dir))
			backoff.Wait(ctx)
		}
	}
}

var errUnusable = errors.New("its data cannot be used")

func (e *Engine) setAside(cause error) {
	aside := e.dir + ".damaged"
	if err := errors.Join(os.RemoveAll(aside), os.Rename(e.dir, aside)); err != nil {
		e.set("", errors.Join(cause, err))
		return
	}
	e.logger.Warn("the ledger's files are damaged, so it is rebuilt from the log", "cause", cause, "moved_to", aside)
}

func (e *Engine) runChild(ctx context.Context, library string, inspect bool) error {
	ctx, stopChild := context.WithCancel(ctx)
	defer stopChild()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	port := e.port
	if port == "" {
		if port, err = freePort(); err != nil {
			return err
		}
	}
	if err := writeConfig(e.dir, e.password); err != nil {
		return err
	}
	logPath := filepath.Join(e.dir, "engine.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()

	child := exec.CommandContext(ctx, self, ChildCommand, library, e.dir, port)
	child.Stdout, child.Stderr = log, log
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for its parent
	// The child ends when its input closes, which the kernel sees to however this process dies.
	if _, err := child.StdinPipe(); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	starting, stopWaiting := context.WithTimeout(ctx, startTimeout)
	var watcher sync.WaitGroup
	var damage error
	watcher.Go(func() {
		damage = e.announce(starting, net.JoinHostPort("127.0.0.1", port), inspect)
		if damage != nil {
			stopChild()
		}
	})
	err = child.Wait()
	stopWaiting()
	watcher.Wait()
	said, _ := os.ReadFile(logPath) // only to add to the message
	first, _, _ := strings.Cut(strings.TrimSpace(string(said)), "\n")
	if damage == nil && !e.Up() && strings.Contains(first, "DB::Exception") &&
		!strings.Contains(first, "NETWORK_ERROR") {
		damage = fmt.Errorf("%.300s", first)
	}
	if damage != nil {
		return fmt.Errorf("%w: %w", errUnusable, damage)
	}
	return fmt.Errorf("it stopped (%v): %.300s", err, first) //nolint:errorlint // a clean exit is nil
}

// announce lets others at the engine once it listens. Its error is what Inspect found.
func (e *Engine) announce(ctx context.Context, address string, inspect bool) error {
	for ; ctx.Err() == nil; retry.Sleep(ctx, 20*time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		_ = conn.Close() // it only had to open
		if inspect {
			direct := e.Options()
			direct.Addr, direct.DialContext = []string{address}, nil
			if err := e.Inspect(ctx, direct); err != nil {
				return err
			}
		}
		e.set(address, nil)
		e.logger.Info("the ClickHouse engine is up")
		break
	}
	return nil
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}
