// Package natstest gives a test a real NATS server with an empty log.
package natstest

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
)

// Start runs a server until the test ends.
func Start(t *testing.T) (*nats.Conn, *events.Log) {
	t.Helper()
	server, err := localnats.Start(t.TempDir(), Logger(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	log, err := events.Create(t.Context(), server.Conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	return server.Conn, log
}

// Logger writes to the test's output.
func Logger(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }
