//go:build !client

package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator/study"
)

func studyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "study",
		Short: "Compare policies as run-time estimates get worse and restarts cost more",
		Long: `Compare policies as users' run-time estimates get worse and restarts cost more. The study uses generated
jobs, or your own trace.

For each job size, it first reports whether completion times converge as the simulation gets longer.
Where they do not converge, it reports no mean. With no flags, the command repeats a published study,
which takes several minutes.`,
		Example: `  ebb study
  ebb study --mix gang-heavy --policy easy,ebb --sigma 0,1,2
  ebb study --nodes nodes.csv --jobs jobs.csv --sigma 1 --restart-cost 0s,5m`,
		Args: noArguments,
	}
	o := study.Options{Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr)}
	var output format
	length := whole(study.MinJobsPerRun, study.MaxJobsPerRun)
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(value(&o.Mixes, "LIST", "small,gang-heavy", listOf(study.ParseMix)), "mix", "the generated workloads")
	flags.StringVar(&o.NodesPath, "nodes", "", "a `FILE` of nodes, as for ebb sim")
	flags.StringVar(&o.JobsPath, "jobs", "", "a `FILE` of jobs to use instead of the generated workloads")
	flags.Var(value(&o.Policies, "LIST", "fcfs,easy,srpt,serverfilling,ebb", listOf(placement.Policies().Parse)),
		"policy", "the policies to compare")
	flags.Var(value(&o.Without, "LIST", "", listOf(config.ParsePart)), "without",
		"switch off parts of the policies, as for ebb sim")
	flags.Var(value(&o.Sigmas, "LIST", "", listOf(study.ParseSigma)), "sigma",
		"the errors in run-time estimates, as the standard deviation of their logarithm (default 0 and 2)")
	flags.Var(value(&o.RestartCosts, "LIST", "", listOf(unit.ParseDuration)), "restart-cost",
		"the extra run time after a preemption (default 0s, 3m and 12m); "+
			"if you give only one of --sigma and --restart-cost, the other is zero")
	flags.Var(value(&o.ErrorModel, "MODEL", string(study.MeanUnbiased), study.ParseErrorModel), "error-model",
		"mean-unbiased or median-unbiased")
	flags.Var(value(&o.Seeds, "N", "5", whole(1, study.MaxSeeds)), "seeds",
		"run every combination with each seed from 1 to this number")
	flags.Var(value(&o.JobsPerRun, "N", "30000", length), "jobs-per-run",
		"the number of jobs in the runs that the means are taken from")
	flags.Var(value(&o.MaxJobsPerRun, "N", "480000", length), "max-jobs-per-run",
		"the limit for lengthening runs whose convergence is still unknown")
	flags.BoolVar(&o.Check, "check", false, "check the invariants on every commit")
	addFormatFlag(command, &output)
	command.AddCommand(packingCommand(), gamingCommand(), changeCommand())
	command.MarkFlagsRequiredTogether("nodes", "jobs")
	for _, generated := range []string{"mix", "jobs-per-run", "max-jobs-per-run"} {
		command.MarkFlagsMutuallyExclusive("jobs", generated)
	}

	command.RunE = func(command *cobra.Command, _ []string) error {
		result, err := study.Run(command.Context(), o)
		if err != nil {
			return err
		}
		if result.LeftOut > 0 {
			fmt.Fprintf(os.Stderr, "Jobs that the nodes could never hold are left out: %d. ebb sim names them.\n",
				result.LeftOut)
		}
		return printStudy(result, output)
	}
	return command
}

func printStudy(result study.Result, output format) error {
	if output == formatJSON {
		return json.NewEncoder(os.Stdout).Encode(result.Cells)
	}
	for i, table := range result.Tables() {
		if i > 0 {
			fmt.Println()
		}
		fmt.Println(table.Title)
		if err := show.Table(os.Stdout, table.Rows); err != nil {
			return err
		}
	}
	return nil
}
