package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/loadtest/internal/bench"
)

func benchCommand() *cobra.Command {
	var b bench.Bench
	var scratch scratch
	command := &cobra.Command{
		Use:   "bench [NAME]...",
		Short: "Measure each speed target beside its baseline",
		Long: "Measure each speed target beside its baseline.\nThe benchmarks are " +
			strings.Join(bench.Names(), ", ") + ".",
		Example: "  loadtest bench submit place --no-peer",
		RunE: func(command *cobra.Command, only []string) error {
			if err := absolute((*string)(&b.Ours), (*string)(&b.First)); err != nil {
				return err
			}
			return scratch.lend(func(dir string) error {
				b.Dir, b.Progress = dir, command.ErrOrStderr()
				table, err := b.Run(command.Context(), only)
				if len(table) > 0 {
					fmt.Fprint(command.OutOrStdout(), "\n", table)
				}
				return err
			})
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&b.Ours), "source", ".", "the checkout's `DIR`, in which make build has run")
	flags.StringVar((*string)(&b.First), "first-release", "bin/first-release", "the same `DIR` for the first release")
	flags.StringVar(&b.Traces, "traces", os.Getenv("EBB_BENCH_TRACES"),
		"a `DIR` with the folders venus and venus-budgets (default: EBB_BENCH_TRACES)")
	scratch.addFlags(command)
	flags.BoolVar(&b.NoPeer, "no-peer", false, "leave Slurm out")
	return command
}
