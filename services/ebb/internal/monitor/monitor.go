// Package monitor serves a process's health checks and metrics. It also sends metrics and spans to an OpenTelemetry
// collector, if the standard OTEL_ variables name one.
package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

const requestTimeout = 30 * time.Second

// A Process is what is watched.
type Process struct {
	Name    string // its service.name, unless OTEL_SERVICE_NAME gives another
	Address string // of /healthz, /readyz and /metrics; empty for none
	Health  *health.Board
	Logger  *slog.Logger
}

// Start may be called once in a program's life. Stopping sends what the collector has yet to get.
func (p Process) Start(ctx context.Context) (stop func(), _ error) {
	sdk, err := p.installSDK(ctx)
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	if p.Address != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.Address)
		if err != nil {
			sdk.shutDown()
			return nil, fmt.Errorf("%w; choose another address with --monitor", err)
		}
		mux := http.NewServeMux()
		mux.HandleFunc("GET /healthz", p.Health.ServeLiveness)
		mux.HandleFunc("GET /readyz", p.Health.ServeReadiness)
		mux.Handle("GET /metrics", sdk.scrape)
		server.Handler = mux
		go server.Serve(listener) //nolint:errcheck // it ends with Close
	}
	unwatch := observe.Watch(p.readStates)
	return func() {
		_ = server.Close() // a probe that is cut short fails, as it should
		sdk.shutDown()
		unwatch()
	}, nil
}

var partState = observe.NewGauge[inState]("ebb.part.state", observe.Count,
	"1 for the state that /readyz gives for a part of the process, such as leader.")

type inState struct {
	part  observe.Part
	state health.State
}

func (s inState) Labels() []attribute.KeyValue {
	return append(s.part.Labels(), attribute.String("state", string(s.state)))
}

func (p Process) readStates(_ context.Context, r observe.Readings) {
	for _, part := range p.Health.Parts() {
		current := part.State()
		for _, state := range health.States {
			partState.Flag(r, inState{observe.Part(part.Name), state}, state == current)
		}
	}
}
