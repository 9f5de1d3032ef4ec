//go:build !client

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/heap"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/storage/atomicfile"
)

const (
	shortestLease, longestLease = time.Second, time.Minute
	// shortestToken keeps a password that someone made up from becoming a token.
	shortestToken = 26
)

var duties = map[bus.Service]string{
	bus.Gateway:         "Serve the API to users and agents",
	bus.Placement:       "Decide where each job runs, and which jobs to evict",
	bus.DemandEstimator: "Forecast the demand from hp and budgeted jobs",
	bus.QuotaAllocator:  "Set the spot quota",
	bus.PreemptionCost:  "Estimate the cost of evictions",
	bus.Billing:         "Charge for attempts, close invoices, and deliver to Stripe and webhooks",
	bus.Ledger:          "Copy the log into ClickHouse",
}

func serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run one service of a production cluster",
		Long: `Run one service, using your own NATS and ClickHouse servers. Run two instances of each service. One
instance is the leader. The other follows the event log, and takes over if the leader fails. Gateways
have no leader: all of them serve requests.

You can also set each flag with an environment variable. For example, EBB_NATS_CREDS sets --nats-creds.
Use a variable for any URL or DSN that contains a password.`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return refusal.Invalid.Errorf("expected a service: one of %s",
				strings.Trim(fmt.Sprint(serve.Services), "[]"))
		},
	}
	for _, service := range serve.Services {
		command.AddCommand(serviceCommand(service))
	}
	command.AddCommand(engineCommand())
	return command
}

func serviceCommand(service bus.Service) *cobra.Command {
	command := &cobra.Command{
		Use:   string(service),
		Short: duties[service],
		Example: "  ebb serve " + string(service) +
			" --nats tls://n1,tls://n2,tls://n3 --nats-creds ebb.creds --monitor 127.0.0.1:7434",
		Args: noArguments,
	}
	o, flags := serve.Options{Service: service, Lease: lease.Usual}, command.Flags()
	flags.SortFlags = false
	addNATSFlags(flags, &o.NATS, "that holds the log")
	flags.StringVar(&o.ClickHouse, "clickhouse", "",
		"the `DSN` of the ledger's database, which placement and billing do not use")
	natsPassword, clickHousePassword := addPasswordFlag(flags, "nats"), addPasswordFlag(flags, "clickhouse")
	flags.DurationVar(&o.Lease, "lease", o.Lease, "how long a leader may be silent before a standby takes over")
	addMonitorFlag(flags, &o.Monitor)
	var listen *listenFlags
	if service == bus.Gateway {
		listen = addListenFlags(command, "a cluster.yaml `FILE` to apply, if no config has been applied yet")
	}
	var logs logFlags
	logs.add(flags)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if err := cmp.Or(fromEnvironment(flags), natsPassword.fill(&o.NATS.URL), clickHousePassword.fill(&o.ClickHouse)); err != nil {
			return err
		}
		o.Logger = logs.logger()
		go heap.Serve(command.Context())
		switch {
		case o.NATS.URL == "":
			return refusal.Invalid.Errorf(
				"expected --nats or EBB_NATS; to run a cluster without a NATS server, use ebb up")
		case o.ClickHouse == "" && serve.UsesLedger(service):
			return refusal.Invalid.Errorf(
				"expected --clickhouse or EBB_CLICKHOUSE, such as clickhouse://user:password@host:9000/ebb")
		case o.Lease < shortestLease || o.Lease > longestLease:
			return refusal.Invalid.Errorf("--lease is %s, expected %s to %s", o.Lease, shortestLease, longestLease)
		}
		if listen != nil {
			if o.API, err = listen.read(o.Logger); err != nil {
				return err
			}
		}
		return serve.Run(command.Context(), o)
	}
	return command
}

func engineCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "clickhouse",
		Short:   "Run the embedded ClickHouse engine for the services on this machine, instead of a ClickHouse server",
		Example: "  ebb serve clickhouse --data-dir ledger --clickhouse http://ledger:PASSWORD@127.0.0.1:8123/ebb",
		Args:    noArguments,
	}
	var o serve.Options
	server, flags := &serverFlags{subdir: "clickhouse"}, command.Flags()
	flags.StringVar(&server.dataDir, "data-dir", "",
		"the `DIR` to keep the ledger in (default ~/.local/share/ebb/clickhouse)")
	flags.StringVar(&o.ClickHouse, "clickhouse", "", "the `DSN` to serve; give the same DSN to the services")
	password := addPasswordFlag(flags, "clickhouse")
	addMonitorFlag(flags, &o.Monitor)
	server.add(flags)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := cmp.Or(fromEnvironment(flags), password.fill(&o.ClickHouse)); err != nil {
			return err
		}
		dir, err := server.dir()
		if err != nil {
			return err
		}
		o.Logger = server.logger()
		return serve.Engine(command.Context(), o, dir)
	}
	return command
}

func addNATSFlags(flags *pflag.FlagSet, n *serve.NATS, purpose string) {
	flags.StringVar(&n.URL, "nats", "", "the `URL` of a NATS server "+purpose+", or of several, with commas between")
	flags.StringVar(&n.Credentials, "nats-creds", "", "log in to NATS with this credentials `FILE`")
	flags.StringVar(&n.CA, "nats-ca-file", "",
		"require TLS for NATS, and trust the certificate authorities in this PEM `FILE`")
	flags.StringVar(&n.Cert, "nats-cert", "", "authenticate to NATS with the client certificate in this PEM `FILE`")
	flags.StringVar(&n.Key, "nats-key", "", "the PEM `FILE` with the private key for --nats-cert")
	flags.Var(value(&n.Replicas, "N", "", whole(1, 5)), "nats-replicas",
		"how many copies NATS keeps of a new stream (default 3 on a cluster, or else 1)")
}

func addMonitorFlag(flags *pflag.FlagSet, address *string) {
	flags.StringVar(address, "monitor", "", "answer /healthz, /readyz and /metrics, without a token, at this `ADDRESS`")
}

// fromEnvironment gives each flag that was left out the value of its variable.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "EBB_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if text := os.Getenv(name); text != "" && !f.Changed && err == nil {
			if wrong := f.Value.Set(text); wrong != nil {
				err = refusal.Invalid.Errorf("%s: %v", name, wrong)
			}
		}
	})
	return err
}

// tokenIn returns the token in a file, which gateways that start together may share.
func tokenIn(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := atomicfile.Create(path, []byte(gateway.NewToken()+"\n")); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", refusal.Invalid.Errorf("%s: %v", flag, err)
		}
	}
	token, err := client.ReadTokenFile(path)
	if err == nil && len(token) < shortestToken {
		err = refusal.Invalid.Errorf(
			"the token in %s has %d characters, expected at least %d random characters; "+
				"delete the file to have a new token created", path,
			len(token), shortestToken)
	}
	return token, err
}
