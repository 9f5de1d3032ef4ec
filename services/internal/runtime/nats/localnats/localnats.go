// Package localnats runs a NATS server inside this process, without a socket.
package localnats

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
)

// startTimeout allows for the recovery of a large log after a crash.
const startTimeout = 10 * time.Minute

const maxPending = 512 << 20

// A Server is a running server with one connection to it.
type Server struct {
	Conn   *nats.Conn
	server *server.Server
	dir    string
	log    *serverLog
}

// Start runs a server that stores its streams in a directory.
func Start(dir string, logger *slog.Logger) (*Server, error) { return start(dir, true, logger) }

// StartUnsynced is Start for data that is not worth a wait for the disk.
func StartUnsynced(dir string, logger *slog.Logger) (*Server, error) {
	return start(dir, false, logger)
}

func start(dir string, synced bool, logger *slog.Logger) (*Server, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	size, _, err := measure(dir)
	if err != nil {
		return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
	}
	srv, err := server.NewServer(&server.Options{
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
		MaxPayload: events.MaxCommitSize,
		// At a start every service reads ahead on the one connection, which by default is cut off at 64 MB.
		MaxPending: maxPending,
		// By default it would stop at three quarters of the room that it starts with, however much is freed later.
		JetStreamMaxStore: int64(size),
		// By default it syncs every two minutes, which could lose an acknowledged job.
		SyncAlways: synced,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	log := &serverLog{logger: logger}
	srv.SetLogger(log, false, false)
	srv.Start()
	s := &Server{server: srv, dir: dir, log: log}
	err = log.fatal
	if err == nil && !srv.ReadyForConnections(startTimeout) {
		err = errors.New("it did not become ready")
	}
	if err == nil {
		s.Conn, err = nats.Connect("", nats.InProcessServer(srv), nats.MaxReconnects(-1))
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
	}
	return s, nil
}

// Stop closes the connection and waits for the server to end.
func (s *Server) Stop() {
	s.Conn.Close()
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// serverLog passes on what an operator should hear, and keeps the reason for a failed start.
type serverLog struct {
	logger   *slog.Logger
	fatal    error
	diskFull atomic.Bool
}

func (l *serverLog) Fatalf(format string, args ...any) { l.fatal = fmt.Errorf(format, args...) }

func (l *serverLog) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if strings.Contains(message, syscall.ENOSPC.Error()) { // it has no other way to tell
		l.diskFull.Store(true)
	}
	l.logger.Error("NATS: " + message)
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Debug("NATS: " + fmt.Sprintf(format, args...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
