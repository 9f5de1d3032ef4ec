//go:build !client

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func packingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "packing --nodes FILE --tasks FILE",
		Short: "Measure how fully each placement method packs a cluster",
		Long: `Measure how fully each placement method packs a cluster. The tasks are shuffled, and random copies are
added until the tasks ask for --load times the cluster's GPUs. The tasks are then placed one by one. No
task ever ends, and a task that does not fit is dropped. The files use the format of Alibaba's openb
trace.`,
		Example: "  ebb study packing --nodes openb_node_list_gpu_node.csv --tasks openb_pod_list_default.csv",
		Args:    noArguments,
	}
	o := simulator.PackingOptions{Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr)}
	var output format
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.NodesPath, "nodes", "", "a CSV `FILE` with sn, cpu_milli, memory_mib, gpu and model")
	flags.StringVar(&o.TasksPath, "tasks", "", "a CSV `FILE` with cpu_milli, memory_mib, num_gpu and gpu_milli")
	flags.Var(value(&o.Packers, "LIST", "ebb,fgd,first-fit", listOf(simulator.ParsePacker)), "policy",
		"the placement methods to compare: any of ebb, fgd, gfs and first-fit")
	flags.Var(value(&o.Seeds, "N", "10", whole(1, 1000)), "seeds", "how many orders of arrival to try")
	flags.Var(value(&o.Load, "X", "1.3", parsePackingLoad), "load",
		"the total GPUs that the tasks ask for, as a multiple of the cluster's GPUs")
	addFormatFlag(command, &output)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if o.NodesPath == "" || o.TasksPath == "" {
			return refusal.Invalid.Errorf("packing takes both --nodes FILE and --tasks FILE")
		}
		results, err := simulator.StudyPacking(command.Context(), o)
		if err != nil {
			return err
		}
		if first := results[0].Runs[0]; first.Unfit > 0 {
			fmt.Fprintf(os.Stderr, "No empty node could hold %d of the %d tasks of seed 1; they count as dropped.\n",
				first.Unfit, first.Placed+first.Dropped)
		}
		if output == formatJSON {
			return json.NewEncoder(os.Stdout).Encode(results)
		}
		return show.Table(os.Stdout, packingTable(results))
	}
	return command
}

func parsePackingLoad(text string) (float64, error) {
	load, err := strconv.ParseFloat(text, 64)
	if ok := err == nil && load > 0 && load <= 10; !ok {
		return 0, errors.New("expected a number above 0 and up to 10, such as 1.3 for 130%")
	}
	return load, nil
}

func packingTable(results []simulator.PackingResult) [][]string {
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	rows := [][]string{{"POLICY", "GPUS ALLOCATED", "WORST SEED", "BEST SEED", "TASKS DROPPED"}}
	for _, r := range results {
		worst, best, dropped, offered := 1.0, 0.0, 0, 0
		for _, run := range r.Runs {
			worst, best = min(worst, run.Allocated), max(best, run.Allocated)
			dropped, offered = dropped+run.Dropped, offered+run.Dropped+run.Placed
		}
		rows = append(rows, []string{
			string(r.Policy), percent(r.Allocated), percent(worst), percent(best),
			percent(float64(dropped) / float64(max(1, offered))),
		})
	}
	return rows
}
