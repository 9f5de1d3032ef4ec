package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/show"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func simCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "sim",
		Short:   "Run a workload through the scheduler on a virtual clock",
		Example: "  ebb sim --nodes nodes.csv --jobs jobs.csv --policy ebb,static --warmup 7d --out results",
		Args:    noArguments,
	}
	o := simulator.Options{Config: config.Default()}
	var configPath string
	var output format
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.NodesPath, "nodes", "", "the `FILE` of nodes")
	flags.StringVar(&o.JobsPath, "jobs", "", "the `FILE` of jobs")
	flags.StringVar(&configPath, "config", "", "a cluster.yaml `FILE` with budgets, prices and settings")
	flags.Var(value(&o.Policies, "LIST", "ebb", listOf(config.ParsePolicy)), "policy", "the policies to compare")
	flags.StringVar(&o.OutDir, "out", "", "the `DIR` to write the results to")
	flags.Var(value(&o.Warmup, "DURATION", "", unit.ParseDuration), "warmup", "leave the jobs submitted before this out of the figures")
	flags.Var(value(&o.Until, "DURATION", "", parsePositiveDuration), "until", "stop here (default when every job has finished)")
	flags.Var(value(&o.Start, "DATE", "2020-04-07", parseTime), "start", "the date of the workload's time 0")
	flags.Var(value(&o.CheckpointEvery, "DURATION", "1h", unit.ParseDuration), "checkpoint-every", "how often jobs save their progress; 0s for always")
	flags.Var(value(&o.RestartCost, "DURATION", "40s", unit.ParseDuration), "restart-cost", "the work that each eviction adds")
	flags.Var(value(&o.Notice, "DURATION", "0s", unit.ParseDuration), "notice", "how long a victim takes to leave")
	flags.Var(value(&o.Guarantee, "DURATION", "1h", parsePositiveDuration), "guarantee", "what every spot job asks for")
	flags.BoolVar(&o.Check, "check", false, "check the invariants on every commit")
	addFormatFlag(command, &output)
	for _, name := range []string{"nodes", "jobs", "out"} {
		cobra.CheckErr(command.MarkFlagRequired(name))
	}

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if configPath != "" {
			if _, o.Config, err = readConfig(configPath); err != nil {
				return err
			}
		}
		result, err := simulator.Run(command.Context(), o)
		if err != nil {
			return err
		}
		reportLeftOut(result.LeftOut)
		defer fmt.Fprintln(os.Stderr, "The report is", filepath.Join(o.OutDir, "report.html"))
		if output == formatJSON {
			return json.NewEncoder(os.Stdout).Encode(result.Summaries)
		}
		return show.Table(os.Stdout, result.Table())
	}
	return command
}

func reportLeftOut(jobs []simulator.LeftOut) {
	const shown = 10
	for _, job := range jobs[:min(shown, len(jobs))] {
		fmt.Fprintln(os.Stderr, show.Text(fmt.Sprintf("Job %s is left out: %s", job.Job, job.Reason)))
	}
	if len(jobs) > shown {
		fmt.Fprintf(os.Stderr, "So are %d more.\n", len(jobs)-shown)
	}
}
