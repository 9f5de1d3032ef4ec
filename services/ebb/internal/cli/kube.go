//go:build !client

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/certs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/monitor"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/kube"
)

// kubeFlags are those of ebb kube.
type kubeFlags struct {
	logFlags
	options kube.Options
	target  client.Target
	webhook certs.Files
	monitor string
}

func kubeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "kube",
		Short: "Add a Kubernetes cluster's nodes to Ebb, and schedule its workloads",
		Long: `Run the bridge that connects Ebb to one Kubernetes cluster. Nodes with the label
scheduling.ebb/managed=true become Ebb nodes, and jobs from 'ebb submit --image' run on them as pods. If
you enable the webhook, Ebb also schedules Kubernetes Jobs and other workloads that have that label.

Run two bridges for each Kubernetes cluster. One bridge is the leader, and the other takes over if the
leader fails.`,
		Example: "  ebb kube --kubeconfig ~/.kube/config --namespace ebb-jobs",
		Args:    noArguments,
	}
	f, flags := &kubeFlags{}, command.Flags()
	o := &f.options
	flags.SortFlags = false
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "",
		"the kubeconfig `FILE` (default: the file that kubectl uses, or the pod's service account)")
	flags.StringVar(&o.Namespace, "namespace", "ebb-jobs", "the `NAMESPACE` for the pods of ebb submit --image")
	flags.Var(value(&o.Name, "NAME", "", work.ParseBridge), "name",
		"this Kubernetes cluster's name in Ebb (default the name in the bridge's token, or else kubernetes)")
	flags.StringVar(&o.NodePrefix, "node-prefix", "",
		"`TEXT` to put before the nodes' names, if other nodes in Ebb have the same names")
	flags.StringVar(&o.RackLabel, "rack-label", "scheduling.ebb/rack", "the `LABEL` that names a node's rack")
	flags.StringVar(&o.DomainLabel, "domain-label", "scheduling.ebb/domain",
		"the `LABEL` that names a node's network or NVLink domain")
	flags.Var(value(&o.StartTimeout, "DURATION", "10m", parsePositiveDuration), "start-timeout",
		"how long all of a job's pods may take to start, including pulling their images")
	flags.StringVar(&o.PriorityClass, "priority-class", "", "the PriorityClass `NAME` for the pods that Ebb places")
	flags.StringVar(&o.PlaceholderClass, "placeholder-class", "",
		"the PriorityClass `NAME` for the pods that ask an autoscaler for nodes")
	flags.StringVar(&o.PlaceholderImage, "placeholder-image", "registry.k8s.io/pause:3.10",
		"the `IMAGE` for the pods that ask an autoscaler for nodes")
	flags.StringVar(&o.WebhookAddress, "webhook-listen", "", "serve the admission webhook at this `ADDRESS`")
	flags.StringVar(&f.webhook.Cert, "webhook-cert", "",
		"the PEM `FILE` of the webhook's certificate, which may be renewed in place")
	flags.StringVar(&f.webhook.Key, "webhook-key", "",
		"the PEM `FILE` with the private key for the webhook's certificate")
	command.MarkFlagsRequiredTogether("webhook-listen", "webhook-cert", "webhook-key")
	flags.Var(value(&o.Lease, "DURATION", "15s", parsePositiveDuration), "lease",
		"how long the leader may be silent before a standby takes over")
	addTargetFlags(command, &f.target)
	flags.Lookup("token").Hidden = true
	addMonitorFlag(flags, &f.monitor)
	f.add(flags)
	command.RunE = func(command *cobra.Command, _ []string) error { return f.run(command.Context()) }
	return command
}

func (f *kubeFlags) run(ctx context.Context) error {
	o := f.options
	o.Logger = f.logger()
	target, err := f.target.Resolve()
	if err != nil {
		return err
	}
	conn, err := target.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	if o.WebhookAddress != "" {
		keeper, err := certs.Keep(f.webhook, o.Logger)
		if err != nil {
			return err
		}
		go keeper.Watch(ctx)
		o.WebhookTLS = keeper.Config(nil)
	}
	watched := monitor.Process{Name: "ebb-kube", Address: f.monitor, Health: &health.Board{}, Logger: o.Logger}
	o.Health = watched.Health.Add("bridge")
	stopMonitor, err := watched.Start(ctx)
	if err != nil {
		return err
	}
	defer stopMonitor()
	return kube.Run(ctx, conn, o)
}
