//go:build !client

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/heap"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func simCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sim",
		Short: "Simulate a workload with the real scheduler and a virtual clock",
		Example: `  ebb sim
  ebb sim --jobs sacct.txt --nodes 16x8 --spot-fraction 0.5
  ebb sim --nodes nodes.csv --jobs jobs.csv --policy ebb,static --warmup 7d --frontier
  ebb sim --nodes nodes.csv --jobs jobs.csv --policy ebb,kueue,kai,slurm --relabel 5
  ebb sim --days 28 --sweep spot-load=1,2,4
  ebb sim --days 28 --warmup 14d --autoscale
  ebb sim --nodes nodes.csv --jobs jobs.csv --config cluster.yaml --sweep jobs.max_protection=1h,2h,4h,8h`,
		Args: noArguments,
	}
	o := simulator.Options{
		Config: config.Default(), Tell: tell, Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr),
	}
	var configPath string
	var autoscale bool
	var output format
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.NodesPath, "nodes", "",
		"a `FILE` of nodes, or nodes times GPUs as in 16x8 or 16x8:H100,4x4:A100 (default a cluster that fits the jobs)")
	flags.StringVar(&o.JobsPath, "jobs", "",
		"a `FILE` of jobs: sacct's output, Standard Workload Format, or Philly's or Alibaba's CSV (default a generated workload)")
	flags.Var(value(&o.SpotFraction, "X", "", simulator.ParseSpotFraction), "spot-fraction",
		"turn this fraction of the jobs that run for up to a day into spot jobs")
	flags.Var(value(&o.Labellings, "N", "", simulator.ParseLabellings), "relabel",
		"repeat the random choice of spot jobs this many times, or for a range of draws such as 6-10, "+
			"and report means with error bars")
	addReadingFlags(flags, &o.Reading, "calendar.time_zone of --config, or UTC")
	flags.Var(value(&o.Days, "N", "14", whole(1, int(unit.MaxDuration/unit.Day))), "days",
		"the length of a generated workload")
	flags.Var(value(&o.Seed, "N", "1", whole[uint64](0, math.MaxUint64)), "seed",
		"the random seed for a generated workload and for --spot-load")
	flags.Var(value(&o.SpotLoad, "X", "1", simulator.ParseSpotLoad), "spot-load",
		"multiply spot demand, by copying or dropping spot jobs")
	flags.StringVar(&configPath, "config", "", "a cluster.yaml `FILE` with budgets, prices and settings")
	flags.Var(value(&o.Policies, "LIST", "", listOf(placement.Policies().Parse)), "policy",
		"the policies to compare; the second is the baseline (default ebb, and a baseline that suits the workload)")
	flags.Var(value(&o.Set, "KEY=VALUE", "", func(text string) ([]simulator.Setting, error) {
		setting, err := simulator.ParseSetting(text)
		return append(o.Set, setting), err
	}), "set", "change a setting of cluster.yaml; may be repeated")
	flags.Var(value(&o.Without, "LIST", "", func(text string) (config.Parts, error) {
		parts, err := listOf(config.ParsePart)(text)
		return append(o.Without, parts...), err
	}), "without", "switch off parts of the policies, from "+config.AllParts().String())
	flags.Var(value(&o.Sweep, "KEY=LIST", "", func(text string) ([]simulator.Setting, error) {
		if o.Sweep != nil {
			return nil, errors.New("expected one sweep; --set fixes other settings")
		}
		return simulator.ParseSweep(text)
	}), "sweep", "run every policy at each value of one setting")
	flags.BoolVar(&o.Frontier, "frontier", false,
		"also run each policy at several settings, to show its trade-off between evictions and waits")
	flags.BoolVar(&autoscale, "autoscale", false,
		"compare node-hours and waits for a fixed pool, reactive autoscaling and forecast-based autoscaling, "+
			"using at most these nodes")
	flags.Var(value(&o.NodeStartup, "DURATION", "", parsePositiveDuration), "node-startup",
		"how long a new node takes to join (default the time in the config's node template, or 10m)")
	flags.StringVar(&o.OutDir, "out", "ebb-sim", "the `DIR` to write the results to")
	flags.Var(value(&o.Warmup, "DURATION", "", unit.ParseDuration), "warmup",
		"leave jobs that were submitted before this time out of the results")
	flags.Var(value(&o.Until, "DURATION", "", parsePositiveDuration), "until",
		"stop at this simulated time (default when every job has finished)")
	flags.Var(value(&o.Start, "DATE", "", parseTime), "start",
		"the date of the workload's time 0 (default the day of the file's first job, or 2020-04-07)")
	flags.Var(value(&o.CheckpointEvery, "DURATION", "1h", unit.ParseDuration), "checkpoint-every",
		"how often jobs save a checkpoint; 0s means continuously")
	flags.Var(value(&o.RestartCost, "DURATION", "40s", unit.ParseDuration), "restart-cost",
		"the extra run time that a job needs to restart after each eviction")
	flags.Var(value(&o.Notice, "DURATION", "", unit.ParseDuration), "notice",
		"how long an evicted job takes to stop (default 0s, or jobs.notice for another scheduler's records)")
	flags.Var(value(&o.Guarantee, "DURATION", "1h", parsePositiveDuration), "guarantee",
		"the guarantee that every spot job asks for")
	flags.BoolVar(&o.Check, "check", false, "check the invariants on every commit")
	flags.BoolVar(&o.StartEstimates, "start-estimates", false,
		"measure how accurately ebb why predicts the start times of waiting jobs")
	addFormatFlag(command, &output)
	command.MarkFlagsMutuallyExclusive("jobs", "days")
	command.MarkFlagsMutuallyExclusive("autoscale", "sweep", "frontier")

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if configPath != "" {
			if _, o.Config, err = readConfig(configPath); err != nil {
				return err
			}
		}
		heap.AllowSlack()
		o.LiveNotice = !flags.Changed("notice")
		if autoscale {
			o.Sweep = simulator.ScalingSweep()
		}
		result, err := simulator.Run(command.Context(), o)
		if err != nil {
			return err
		}
		reportLeftOut(result.LeftOut)
		defer fmt.Fprintln(os.Stderr, "The report is", filepath.Join(o.OutDir, "report.html"))
		return printSimulation(result, output)
	}
	return command
}

// redraws reports whether a file is a terminal on which a line can be written over.
func redraws(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
}

func printSimulation(result simulator.Result, output format) error {
	if output == formatJSON {
		if len(result.Frontier) > 0 {
			return json.NewEncoder(os.Stdout).Encode(result.Frontier) // which has the main runs among its points
		}
		return json.NewEncoder(os.Stdout).Encode(result.Summaries)
	}
	tables := result.Tables()
	if answer := result.Answer; answer != nil {
		fmt.Print(strings.Join(answer.Sentences, "\n"), "\n\n")
		tables = slices.Concat(answer.Tables(), tables)
	}
	for i, table := range tables {
		if i > 0 {
			fmt.Println()
		}
		if err := show.Table(os.Stdout, table); err != nil {
			return err
		}
	}
	return nil
}

func reportLeftOut(jobs []simulator.LeftOut) {
	const shown = 10
	for _, job := range jobs[:min(shown, len(jobs))] {
		fmt.Fprintln(os.Stderr, show.Text(fmt.Sprintf("Job %s is left out: %s", job.Job, job.Reason)))
	}
	if len(jobs) > shown {
		fmt.Fprintf(os.Stderr, "Other jobs that are left out: %d.\n", len(jobs)-shown)
	}
}
