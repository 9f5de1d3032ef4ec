//go:build !client

package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/monitor"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
)

// agentFlags are those of ebb agent, which ebb agent check takes too.
type agentFlags struct {
	*serverFlags
	target  client.Target
	name    string
	users   *agent.Users
	monitor string
}

func addAgentFlags(command *cobra.Command) *agentFlags {
	f := &agentFlags{serverFlags: addServerFlags(command, "agent")}
	command.Flags().StringVar(&f.name, "name", "",
		"the node's `NAME` (default its previous name, or else the host name)")
	f.users = addUserFlags(command.Flags())
	addTargetFlags(command, &f.target)
	addMonitorFlag(command.Flags(), &f.monitor)
	command.Flags().Lookup("token").Hidden = true
	return f
}

func (f *agentFlags) options() (o agent.Options, err error) {
	o = f.node
	o.HiddenPaths, o.Name, o.Users, o.Logger = secretsOfAgent(f.target), work.NodeName(f.name), f.users, f.logger()
	o.Dir, err = f.dir()
	return o, err
}

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "agent",
		Short:   "Add this machine to a cluster as a node",
		Example: "  ebb agent --server https://head:7433 --token-file /etc/ebb/node.token --rack r12",
		Args:    noArguments,
	}
	flags := addAgentFlags(command)
	command.AddCommand(agentCheckCommand())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := checkAgentToken(flags.target); err != nil {
			return err
		}
		o, err := flags.options()
		if err != nil {
			return err
		}
		target, err := flags.target.Resolve()
		if err != nil {
			return err
		}
		return runAgent(command.Context(), o, target, flags.monitor)
	}
	return command
}

func runAgent(ctx context.Context, o agent.Options, target client.Target, monitorAddress string) error {
	route, err := target.Route()
	if err != nil {
		return err
	}
	conn, err := target.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	watched := monitor.Process{Name: "ebb-agent", Address: monitorAddress, Health: &health.Board{}, Logger: o.Logger}
	o.Health = watched.Health.Add("agent")
	stopMonitor, err := watched.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	node, err := agent.Open(o)
	if err != nil {
		return err
	}
	defer node.Close()
	node.TellJobs(route)
	return node.Run(ctx, ebbv1.NewAgentServiceClient(conn), sync.OnceFunc(func() {
		o.Logger.Info("the node has joined", "node", node.Inventory.Node, "gpus", len(node.Inventory.Devices),
			"server", target.Server)
	}))
}
