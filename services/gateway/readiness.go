package gateway

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
)

// readiness answers /readyz.
type readiness struct {
	*Gateway
	nodes *view.Nodes
	// failedAt is 1 more than the position of the log when a service last failed to write it, or 0.
	failedAt atomic.Uint64
}

// follow listens for failed writes until the context ends. Reading the log does not show them.
func (r *readiness) follow(ctx context.Context) error {
	subscription, err := r.Conn.Subscribe(bus.WriteFailed, func(*nats.Msg) {
		position, _ := r.nodes.Position()
		r.failedAt.Store(position + 1)
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // it fails only if the connection is gone
	return nil
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case !r.Started() || r.nodes.Sync(request.Context()) != nil:
		http.Error(w, "the cluster is starting, or its log is out of reach", http.StatusServiceUnavailable)
	case !r.writable():
		http.Error(w, "the log cannot be written; its disk may be full", http.StatusServiceUnavailable)
	case !r.ReadyWithoutNodes && !r.nodes.AnyNodeReady():
		http.Error(w, "no node is ready", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ready")
	}
}

// writable holds again once any commit has followed the last failure.
func (r *readiness) writable() bool {
	position, _ := r.nodes.Position()
	return r.Headroom.Room() > 0 && position >= r.failedAt.Load()
}
