package serve

import (
	"context"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/monitor"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

// Engine runs the embedded ClickHouse engine at the DSN, for services on the same machine, until
// the context ends.
func Engine(ctx context.Context, o Options, dir string) error {
	options, err := ParseDSN(o.ClickHouse)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil { // the engine changes its working directory
		return err
	}
	server, err := engine.At(options, dir, o.Logger)
	if err != nil {
		return refusal.Invalid.Errorf("--clickhouse: %v", err)
	}
	var board health.Board
	state := board.Add("clickhouse")
	stopMonitor, err := monitor.Process{
		Name: "ebb-clickhouse", Address: o.Monitor, Health: &board, Logger: o.Logger,
	}.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	go func() {
		for ; ctx.Err() == nil; retry.Sleep(ctx, 100*time.Millisecond) {
			if server.Up() {
				state.Set(health.Serving)
			} else {
				state.Set(health.Starting)
			}
		}
	}()
	server.Run(ctx)
	return nil
}
