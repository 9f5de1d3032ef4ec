//go:build !client

package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

var oneFile = takes(1, 1, "one file, or - for standard input")

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import",
		Short: "Import jobs, demand and accounts from Slurm or a public trace",
		Args:  takes(0, 0, "jobs, demand or accounts, and then a file"),
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(importJobsCommand(), importDemandCommand(), importAccountsCommand())
	return command
}

func importJobsCommand() *cobra.Command {
	var reading simulator.Reading
	command := &cobra.Command{
		Use:   "jobs FILE",
		Short: "Convert another scheduler's records to a jobs file",
		Long: `Convert another scheduler's records to a jobs file, and print it. You can edit the result, or give it to
ebb backtest or ebb study. Nothing is sent to a cluster.

FILE is sacct's output, Standard Workload Format, or Philly's or Alibaba's CSV, plain or gzipped. ebb
sim --jobs reads these formats directly, without conversion.`,
		Example: "  ebb import jobs sacct.txt > jobs.csv",
		Args:    oneFile,
		RunE: func(_ *cobra.Command, args []string) error {
			sentences, err := simulator.ConvertJobs(os.Stdout, args[0], reading)
			tell(sentences)
			return err
		},
	}
	addReadingFlags(command.Flags(), &reading, "UTC")
	return command
}

func importAccountsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accounts FILE",
		Short: "Draft a cluster.yaml from Slurm's accounts and shares",
		Long: `Draft a cluster.yaml from the output of sshare, sacctmgr show associations or sacctmgr dump. Each
account becomes a budget, and its users become the budget's members. Nothing is sent to a cluster.`,
		Example: "  sshare --all --parsable2 | ebb import accounts - > cluster.yaml\n  ebb apply -f cluster.yaml --dry-run",
		Args:    oneFile,
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := table.Load(args[0])
			if err != nil {
				return refusal.Invalid.Errorf("%v", err)
			}
			document, notes, err := accounts.Draft(text)
			if err != nil {
				return refusal.Invalid.Errorf("%v", err)
			}
			tell(notes)
			_, err = fmt.Print(document)
			return err
		},
	}
}

func addReadingFlags(flags *pflag.FlagSet, into *simulator.Reading, defaultZone string) {
	flags.StringVar(&into.SacctFormat, "sacct-format", "",
		"the `FIELDS` that sacct's --format was given, for output without a header")
	flags.Var(value(&into.Zone, "ZONE", "", func(name string) (*time.Location, error) {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return nil, errors.New("expected a zone such as Europe/Oslo, UTC or Local")
		}
		return zone, nil
	}), "time-zone", "the time zone of the times in the file (default "+defaultZone+")")
}

// tell says what became of a file's rows.
func tell(sentences []string) {
	for _, sentence := range sentences {
		fmt.Fprintln(os.Stderr, show.Text(sentence))
	}
}
