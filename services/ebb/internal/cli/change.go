//go:build !client

package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator/change"
)

func changeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "change",
		Short: "Measure how much feedback helps when the workload changes",
		Long: `Measure how much feedback helps when the workload changes. The study generates a cluster of 256 GPUs and
tests four changes: a new tenant, twice as many bursts, a failing rack, and the end of a holiday.

The default policy runs each case with and without feedback. The table shows how soon the policy again
keeps the promised share of guarantees. Here, feedback means two parts of the policy. The part named
feedback corrects the quota, and the part named node-risk closes nodes that keep failing.`,
		Example: "  ebb study change --seeds 10",
		Args:    noArguments,
	}
	o := change.Options{Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr)}
	var output format
	command.Flags().Var(value(&o.Seeds, "N", "5", whole(1, 100)), "seeds", "how many workloads to run for each case")
	addFormatFlag(command, &output)
	command.RunE = func(command *cobra.Command, _ []string) error {
		outcomes, err := change.Run(command.Context(), o)
		if err != nil {
			return err
		}
		if output == formatJSON {
			return json.NewEncoder(os.Stdout).Encode(outcomes)
		}
		rows := [][]string{{"CHANGE", "FEEDBACK", "KEPT BEFORE", "WORST DAY", "KEPT AFTER", "ON TARGET AGAIN", "LENT"}}
		for _, o := range outcomes {
			feedback := "off"
			if o.Feedback {
				feedback = "on"
			}
			rows = append(rows, []string{
				string(o.World), feedback, show.Percent(o.KeptBefore), show.Percent(o.WorstDay),
				show.Percent(o.KeptAfter), recovery(o.HoursToRecover), show.Percent(o.Lent),
			})
		}
		return show.Table(os.Stdout, rows)
	}
	return command
}

func recovery(hours *int) string {
	switch {
	case hours == nil:
		return "not in two weeks"
	case *hours == 0:
		return "never missed"
	}
	return fmt.Sprintf("after %d h", *hours)
}
