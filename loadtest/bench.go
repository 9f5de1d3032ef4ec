package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/loadtest/internal/bench"
)

func benchCommand() *cobra.Command {
	var b bench.Bench
	var scratch scratch
	command := &cobra.Command{
		Use:   "bench [NAME]...",
		Short: "Measure each speed target beside its peer or floor",
		Long: "Measure each speed target beside its peer or floor.\nThe benchmarks are " +
			strings.Join(bench.Names(), ", ") + ".",
		Example: "  loadtest bench submit place --no-peer",
		RunE: func(command *cobra.Command, only []string) error {
			if err := absolute(&b.Ebb, &b.Source); err != nil {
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
	flags.StringVar(&b.Ebb, "ebb", "bin/ebb", "the `BINARY` to measure")
	flags.StringVar(&b.Source, "source", ".", "the checkout's `DIR`, for the Go benchmarks")
	scratch.addFlags(command)
	flags.BoolVar(&b.NoPeer, "no-peer", false, "leave Slurm out")
	return command
}
