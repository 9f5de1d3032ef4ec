package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// shownFindings keeps one fault that repeats from filling the screen.
const shownFindings = 20

type loadOptions struct {
	target    client.Target
	servers   string
	tokenFile string
	classes   []string
	nodes     int
	plan      generator.Plan
	drain     time.Duration
}

func loadCommand() *cobra.Command {
	var o loadOptions
	command := &cobra.Command{
		Use:   "load",
		Short: "Give a cluster simulated nodes, and an open-loop stream of jobs for them",
		Long: `Give a cluster simulated nodes, and an open-loop stream of jobs for them.
The nodes, the jobs and their charges stay in its log for good.`,
		Example: "  loadtest load --server http://127.0.0.1:7433 --token-file admin.token --nodes 2000 --rate 500",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.complete(); err != nil {
				return err
			}
			return o.run(command.Context(), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.servers, "server", "", "the gateways' `URL`s, with commas between (default: EBB_SERVER)")
	flags.StringVar(&o.tokenFile, "token-file", "", "a `FILE` with an admin's token (default: the token in EBB_TOKEN)")
	flags.StringVar(&o.target.CAFile, "ca-file", "", "a PEM `FILE` of the authorities to trust (default: the system's)")
	flags.BoolVar(&o.target.Insecure, "insecure", false, "send tokens unencrypted to an http:// server beyond loopback")
	flags.IntVar(&o.nodes, "nodes", 100, "simulated nodes, of 8 GPUs each")
	flags.Float64Var(&o.plan.Rate, "rate", 20, "jobs a second")
	flags.DurationVar(&o.plan.Duration, "duration", 30*time.Second, "how long jobs arrive for")
	flags.DurationVar(&o.plan.Mix.RunTime, "run-time", 5*time.Second, "how long a job runs, on average")
	flags.StringSliceVar(&o.classes, "classes", []string{"budgeted", "spot", "unallocated"},
		"the jobs' classes; repeat one to weigh it")
	flags.StringSliceVar(&o.plan.Mix.Budgets, "budgets", nil, "the budgets that they name (default: the token's own)")
	flags.Uint64Var(&o.plan.Seed, "seed", 1, "of the arrivals and the jobs")
	flags.IntVar(&o.plan.InFlight, "in-flight", 1024,
		"submissions that may await an answer; arrivals beyond it are dropped")
	flags.DurationVar(&o.plan.Patience, "patience", 30*time.Second, "how long a submission is retried")
	flags.DurationVar(&o.drain, "drain", 2*time.Minute,
		"how long the nodes stay afterwards, for the jobs to end; 0 to leave at once")
	return command
}

func (o *loadOptions) complete() error {
	o.target.Servers = strings.FieldsFunc(cmp.Or(o.servers, os.Getenv("EBB_SERVER")), func(r rune) bool {
		return r == ','
	})
	o.target.Token = os.Getenv("EBB_TOKEN")
	if o.tokenFile != "" {
		token, err := os.ReadFile(o.tokenFile)
		if err != nil {
			return err
		}
		o.target.Token = strings.TrimSpace(string(token))
	}
	if o.target.Token == "" {
		return errors.New("an admin's token is needed; give --token-file or set EBB_TOKEN")
	}
	for _, name := range o.classes {
		class := ebbv1.Class(ebbv1.Class_value["CLASS_"+strings.ToUpper(name)])
		if class == ebbv1.Class_CLASS_UNSPECIFIED {
			return fmt.Errorf("--classes has %q, expected hp, budgeted, spot or unallocated", name)
		}
		o.plan.Mix.Classes = append(o.plan.Mix.Classes, class)
	}
	if o.plan.Duration+o.drain >= fleet.Lifetime {
		return fmt.Errorf("--duration and --drain must come to less than %v, after which the nodes' tokens expire",
			fleet.Lifetime)
	}
	return o.plan.Check()
}

func (o *loadOptions) run(ctx context.Context, out io.Writer) error {
	admin, err := client.New(o.target)
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.API().GetIdentity(ctx, &ebbv1.GetIdentityRequest{}); err != nil && len(o.target.Servers) == 1 {
		return err // at once, where a node would keep trying
	}
	began := time.Now()
	nodes, err := fleet.Join(ctx, admin, fleet.Options{Nodes: o.nodes})
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d nodes joined in %v\n", o.nodes, latency.Round(time.Since(began)))

	report := generator.Run(ctx, o.plan, func(ctx context.Context, request *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
		return client.Call(ctx, admin, ebbv1.EbbServiceClient.SubmitJob, request)
	})
	fmt.Fprintln(out, report)
	if o.drain > 0 {
		if err := process.Await(ctx, o.drain, func(ctx context.Context) error {
			return generator.Drained(ctx, admin.API())
		}); err != nil {
			fmt.Fprintln(out, "jobs are left in the cluster:", err)
		}
	}
	record, err := nodes.Leave()
	fmt.Fprintf(out, "the nodes ran %d workers\n", len(record))
	if len(report.Failed) > 0 {
		err = errors.Join(err, errors.New("some submissions failed"))
	}
	return errors.Join(err, show(out, record.Check()))
}

// show prints findings, and returns an error if there are any.
func show(out io.Writer, findings []string) error {
	for _, finding := range findings[:min(len(findings), shownFindings)] {
		fmt.Fprintln(out, "FAILED:", finding)
	}
	if len(findings) > 0 {
		return fmt.Errorf("%d findings", len(findings))
	}
	return nil
}
