//go:build !client

package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator/gaming"
)

func gamingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "gaming",
		Short: "Search for a way to get more than a fair share",
		Long: `Search for a way to get more than a fair share. One team tries different strategies against two honest
teams, on 64 GPUs with the default settings. The best strategies are then measured again on new
workloads.`,
		Example: "  ebb study gaming --share 1 --strategies 100",
		Args:    noArguments,
	}
	o := gaming.Options{Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr)}
	var output format
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(value(&o.Share, "N", "10", whole(1, 100)), "share",
		"the share of the team that tries the strategies; the other teams have 50 and 40")
	flags.Var(value(&o.Strategies, "N", "60", whole(1, 2000)), "strategies", "how many strategies to try")
	flags.Var(value(&o.Seed, "N", "1", whole[uint64](0, math.MaxUint32)), "seed",
		"the random seed for the workloads and the search")
	addFormatFlag(command, &output)
	command.RunE = func(command *cobra.Command, _ []string) error {
		result, err := gaming.Search(command.Context(), o)
		if err != nil {
			return err
		}
		if output == formatJSON {
			return json.NewEncoder(os.Stdout).Encode(result)
		}
		change := func(share float64) string { return fmt.Sprintf("%+.1f%%", 100*share) }
		rows := [][]string{{"ITS GPU TIME", "INSIDE PROTECTION", "WORST FOR OTHERS", "STRATEGY"}}
		for _, best := range result.Finalists {
			rows = append(rows,
				[]string{change(best.Gain), change(best.InsideGain), change(-best.Harm), best.Strategy.String()})
		}
		return show.Table(os.Stdout, rows)
	}
	return command
}
