//go:build !client

package cli

import (
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

// serverCommands returns the commands that the client-only build leaves out.
func serverCommands() []entry {
	return []entry{
		{"up", upCommand},
		{"serve", serveCommand},
		{"agent", agentCommand},
		{"kube", kubeCommand},
		{"backup", backupCommand},
		{"restore", restoreCommand},
		{"repair", repairCommand},
		{"audit", auditCommand},
		{"import", importCommand},
		{"sim", simCommand},
		{"study", studyCommand},
		{"backtest", backtestCommand},
	}
}

// serverChild returns what to run if the arguments are those with which an agent or ebb up starts a child process.
func serverChild(args []string) func() error {
	switch {
	case len(args) == 1 && args[0] == agent.SuperviseCommand:
		return agent.Supervise
	case len(args) == 1 && args[0] == agent.EnterCommand:
		return agent.Enter
	case len(args) == 1 && args[0] == agent.QueryGPUsCommand:
		return agent.QueryGPUs
	case len(args) == 2 && args[0] == agent.AppendCommand:
		return func() error { return agent.Append(args[1]) }
	case len(args) == 2 && args[0] == agent.ExecCommand:
		return func() error { return agent.Exec(args[1]) }
	case len(args) > 0 && args[0] == engine.ChildCommand:
		return func() error { return engine.Serve(args[1:]) }
	}
	return nil
}
