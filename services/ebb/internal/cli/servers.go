//go:build !client

package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/heap"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/up"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// serverFlags are those that ebb up and ebb agent share.
type serverFlags struct {
	logFlags
	dataDir string
	subdir  string

	node      agent.Options
	nodeFlags *pflag.FlagSet
}

func addServerFlags(command *cobra.Command, subdir string) *serverFlags {
	f := &serverFlags{subdir: subdir}
	f.nodeFlags = nodeFlags(&f.node)
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.dataDir, "data-dir", "",
		"the `DIR` to keep everything in (default ~/.local/share/ebb/"+subdir+")")
	flags.AddFlagSet(f.nodeFlags)
	f.add(flags)
	return f
}

// nodeFlags are those that describe this machine as a node.
func nodeFlags(o *agent.Options) *pflag.FlagSet {
	o.ContainerRuntime = agent.AnyContainerRuntime
	flags := &pflag.FlagSet{}
	flags.Var(value(&o.FakeCPUs, "N", "", whole(1, 1024)), "fake-cpus",
		"pretend to have this many CPUs, to test scripts that were written for larger nodes")
	flags.Var(value(&o.FakeMemory, "SIZE", "", unit.ParseBytes), "fake-memory",
		"pretend to have this much memory, such as 1T, to test scripts that were written for larger nodes")
	flags.Var(value(&o.FakeGPUs, "N", "", given(whole(0, 256))), "fake-gpus",
		"offer this many pretend GPUs; jobs' commands still run for real")
	flags.Var(value(&o.FakeNVLink, "N", "", whole(0, 256)), "fake-nvlink",
		"join pretend GPUs in NVLink islands of this size")
	flags.Var(value(&o.GPUModel, "MODEL", "", work.ParsePool), "gpu-model",
		"this node's GPU model, which is also its pool's name (default the name from the driver, "+
			"or FAKE for pretend GPUs)")
	flags.Var(value(&o.Devices, "GPUS", "", agent.ParseDevices), "devices",
		"the GPUs to offer, by nvidia-smi's index, UUID or PCI address, such as 0,1 (default all of the main model)")
	addTraitFlags(flags, &o.Traits)
	addConfinementFlags(flags, &o.Confinement)
	addReserveFlags(flags, &o.Reserve)
	addHookFlags(flags, &o.Hooks)
	flags.Var(value(&o.ContainerRuntime, "RUNTIME", "", agent.ParseContainerRuntime), "container-runtime",
		"the container runtime: docker, podman or none (default auto, which picks a runtime that works)")
	return flags
}

func (f *serverFlags) dir() (string, error) {
	if f.dataDir != "" {
		return f.dataDir, nil
	}
	home, err := client.Home()
	return filepath.Join(home, f.subdir), err
}

func upCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "up",
		Short: "Run a whole cluster on this machine",
		Long: `Run a whole cluster on this machine: all the services, and an agent that offers the machine's GPUs. If
the machine has no GPUs, the agent offers eight pretend GPUs.

Jobs keep running when ebb up stops. By default they run for up to a day after a clean stop, and for
five minutes after a crash. After that, they are frozen until you start ebb up again.`,
		Example: "  ebb up --fake-gpus 8\n  ebb up --demo\n  ebb up --no-node --config cluster.yaml --listen :7433 --tls-cert head.pem --tls-key head.key",
		Args:    noArguments,
	}
	o := up.Options{RecentJobs: gateway.RecentJobs}
	var noNode bool
	server, flags := addServerFlags(command, "data"), command.Flags()
	flags.BoolVar(&noNode, "no-node", false, "run no jobs on this machine, but only on nodes that join with ebb agent")
	server.nodeFlags.VisitAll(func(f *pflag.Flag) { command.MarkFlagsMutuallyExclusive("no-node", f.Name) })
	listen := addListenFlags(command, "a cluster.yaml `FILE` to apply")
	addNATSFlags(flags, &o.NATS, "to use instead of the embedded server")
	flags.StringVar(&o.ClickHouse, "clickhouse", "",
		"the `DSN` of a ClickHouse server to use instead of the embedded server")
	clickHousePassword := addPasswordFlag(flags, "clickhouse")
	addMonitorFlag(flags, &o.Monitor)
	flags.BoolVar(&o.Demo, "demo", false,
		"run a demo cluster with a month of made-up history, in a separate directory that is reset at every start")
	for _, other := range []string{"no-node", "config", "nats", "clickhouse"} {
		command.MarkFlagsMutuallyExclusive("demo", other)
	}
	server.nodeFlags.VisitAll(func(f *pflag.Flag) { command.MarkFlagsMutuallyExclusive("demo", f.Name) })

	command.RunE = func(command *cobra.Command, _ []string) error {
		go heap.Serve(command.Context())
		if o.Demo {
			server.subdir, noNode = "demo", true
		}
		if err := clickHousePassword.fill(&o.ClickHouse); err != nil {
			return err
		}
		api, err := listen.read(server.logger())
		if err != nil {
			return err
		}
		o.Listen, o.TLS, o.Config, o.Reserve, o.Tokens = api.Listen, api.TLS, api.Config, api.Reserve, api.Tokens
		o.SignOnSecret = api.SignOnSecret
		if o.DataDir, err = server.dir(); err != nil {
			return err
		}
		o.Logger = server.logger()
		next := "To add a node, make its token: ebb token create --node NAME"
		if !noNode {
			server.node.HiddenPaths = []string{listen.pair.Key, listen.signOnSecretFile, o.NATS.Credentials, o.NATS.Key}
			o.Node, next = &server.node, "In another terminal, try: ebb submit -- echo hello"
		}
		o.Ready = func(local client.Local) {
			if o.Demo {
				next = "This is a demo: its nodes, users, jobs and charges are made up.\n" +
					invitation(command.Context(), local)
			}
			server.say(fmt.Sprintf("\nEbb is up at %s. The admin token is in %s.\n%s\n",
				local.Server, local.TokenFile, next))
		}
		if err := up.Run(command.Context(), o); err != nil || o.Demo {
			return err
		}
		server.say(
			"Ebb has stopped. Any running jobs carry on. If their lease ends, they are frozen until Ebb is back.")
		return nil
	}
	return command
}

// addTraitFlags adds those that say what jobs may choose this node by, and where it is reached.
func addTraitFlags(flags *pflag.FlagSet, t *work.Traits) {
	flags.Var(value(&t.Labels, "KEY=VALUE", "", gatherLabels()), "label",
		"a label that jobs can use to select this node; may be repeated")
	flags.Var(value(&t.Rack, "NAME", "", work.ParseGroup), "rack", "the rack that this node is in")
	flags.Var(value(&t.Domain, "NAME", "", work.ParseGroup), "domain", "the network domain that this node is in")
	flags.Var(value(&t.Address, "HOST", "", work.ParseAddress), "address",
		"the IP address or host name that other nodes use to reach this node (default the address that it uses to "+
			"reach the gateway)")
	flags.Var(value(&t.Ports, "FIRST-LAST", agent.DefaultPorts.String(), work.ParsePorts), "ports",
		"the range of ports from which each job on this node gets its MASTER_PORT")
}

// invitation tells whoever has started an ebb up how to reach its console.
func invitation(ctx context.Context, local client.Local) string {
	path, err := adminsLink(ctx, local)
	if err != nil {
		return fmt.Sprintf("No link to the console could be made (%s); try ebb console.", codec.ErrorText(err))
	}
	return "Open its console with this link, which works once; ebb console prints another:\n\n  " + local.Server + path
}

func adminsLink(ctx context.Context, local client.Local) (path string, _ error) {
	token, err := os.ReadFile(local.TokenFile)
	if err != nil {
		return "", err
	}
	conn, err := local.Dial(strings.TrimSpace(string(token)))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	link, err := ebbv1.NewEbbServiceClient(conn).CreateConsoleLink(ctx, &ebbv1.CreateConsoleLinkRequest{})
	return link.GetPath(), err
}
