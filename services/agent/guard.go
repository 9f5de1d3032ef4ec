package agent

import (
	"context"
	"log/slog"
	"os"

	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/guard"
	"github.com/ebb-scheduler/ebb/services/agent/internal/launch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
)

// guardVariable turns a supervisor into the guard of the agent's directory that it names.
const guardVariable = "EBB_GUARD"

func runGuard(root string) error {
	if err := os.Chdir("/"); err != nil {
		return err
	}
	return guard.Run(workerdir.Root(root), process.ParentLine())
}

// keepGuard starts the node's guard, and starts it again if it dies, until the context ends.
func keepGuard(ctx context.Context, root workerdir.Root, logger *slog.Logger) {
	clock.KeepRunning(ctx, func() {
		child, err := launch.StartSupervisor(append(container.Environment(), guardVariable+"="+string(root))...)
		if err != nil {
			logger.Warn("the node's guard process could not be started", "error", err)
			return
		}
		died := make(chan struct{})
		go func() {
			_ = child.Wait() // however it ends, it is replaced
			close(died)
		}()
		select {
		case <-died:
		case <-ctx.Done():
		}
		child.Line.Close()
	})
}
