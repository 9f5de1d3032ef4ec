package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/loadtest/internal/scale"
)

func scaleCommand() *cobra.Command {
	var o scale.Options
	var sizes []int
	var scratch scratch
	command := &cobra.Command{
		Use:     "scale",
		Short:   "Time commands and console pages on a large cluster, before and after a failover",
		Example: "  loadtest scale --nodes 500",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			err := absolute(&o.Ebb, &o.Client, &o.NATS)
			for i := 0; err == nil && i < len(sizes); i++ {
				err = scratch.lend(func(dir string) error {
					o.Dir, o.Nodes = dir, sizes[i]
					return scale.Run(command.Context(), o, command.OutOrStdout())
				})
			}
			return err
		},
	}
	flags := command.Flags()
	flags.IntSliceVar(&sizes, "nodes", []int{500, 5000}, "the sizes to run, one after another; each node has 200 jobs")
	flags.DurationVar(&o.Watch, "watch", 30*time.Second, "how long users are timed before the failover, and after it")
	flags.StringVar(&o.Ebb, "ebb", "bin/ebb", "the `BINARY` to test")
	flags.StringVar(&o.Client, "client", "bin/client/ebb", "the `BINARY` of the client-only build")
	flags.StringVar(&o.NATS, "nats-server", "bin/nats-server", "the `BINARY` of NATS")
	scratch.addFlags(command)
	return command
}
