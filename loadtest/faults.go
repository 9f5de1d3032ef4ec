package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/loadtest/internal/faults"
)

func faultsCommand() *cobra.Command {
	var o faults.Options
	var scratch scratch
	command := &cobra.Command{
		Use:     "faults",
		Short:   "Break a cluster on this machine under load, and check that it loses and doubles nothing",
		Example: "  loadtest faults --faults 30 --seed 7",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := absolute(&o.Ebb, &o.WrongClockEbb, &o.NATS); err != nil {
				return err
			}
			return scratch.lend(func(dir string) error {
				o.Dir, o.Progress = dir, command.ErrOrStderr()
				result, err := faults.Run(command.Context(), o)
				if err != nil {
					return err
				}
				out := command.OutOrStdout()
				fmt.Fprintf(out, "\n%v\n", result)
				if len(result.Findings) == 0 {
					fmt.Fprintln(out, "no job was lost, no GPU or charge was doubled, and ebb audit verify is clean")
				}
				return show(out, result.Findings)
			})
		},
	}
	flags := command.Flags()
	flags.IntVar(&o.Faults, "faults", 200, fmt.Sprintf("how many; the first %d are one of each kind", faults.EveryKind))
	flags.Uint64Var(&o.Seed, "seed", 1, "of the faults and the load")
	flags.DurationVar(&o.Lease, "lease", 3*time.Second, "the services' --lease")
	flags.DurationVar(&o.NodeLease, "node-lease", 10*time.Second, "the cluster's nodes.lease")
	flags.DurationVar(&o.Outage, "outage", time.Minute, "how long ClickHouse stays down")
	flags.StringVar(&o.Ebb, "ebb", "bin/ebb", "the `BINARY` to test")
	flags.StringVar(&o.WrongClockEbb, "ebb-wrong-clock", "bin/ebb-wrong-clock",
		"the same `BINARY` with a clock that can be set, as make faults builds it")
	flags.StringVar(&o.NATS, "nats-server", "bin/nats-server", "the `BINARY` of NATS")
	scratch.addFlags(command)
	return command
}
