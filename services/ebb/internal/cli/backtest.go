//go:build !client

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func backtestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backtest",
		Short: "Score the forecasters on past demand",
		Long: `Score the forecasters on past demand. At each step, a forecaster sees only the earlier demand. It
predicts the peak of owner demand (hp and budgeted jobs) during each guarantee, at the configured
confidence.

Pinball loss is the forecast error in GPUs, so lower is better. Coverage is how often the real peak
stayed within the forecast. It should be close to the confidence.`,
		Example: "  ebb backtest --jobs jobs.csv --warmup 35d\n  ebb backtest --series hourly.csv",
		Args:    noArguments,
	}
	o := simulator.BacktestOptions{
		Config: config.Default(), Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr),
	}
	var configPath string
	var output format
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.JobsPath, "jobs", "", "a `FILE` of jobs, as for ebb sim")
	flags.StringVar(&o.SeriesPath, "series", "",
		"a CSV `FILE` with a column named hour, and the peak demand of each pool")
	flags.StringVar(&configPath, "config", "",
		"a cluster.yaml `FILE` with the guarantees, the confidence and the calendar")
	flags.Var(value(&o.Warmup, "DURATION", "7d", unit.ParseDuration), "warmup",
		"how much history to learn from before scoring starts")
	flags.Var(value(&o.Start, "DATE", "2020-04-07", parseTime), "start", "the date of time 0")
	addFormatFlag(command, &output)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if (o.JobsPath == "") == (o.SeriesPath == "") {
			return refusal.Invalid.Errorf("backtest takes either --jobs FILE or --series FILE")
		}
		if configPath != "" {
			if _, o.Config, err = readConfig(configPath); err != nil {
				return err
			}
		}
		scores, err := simulator.Backtest(command.Context(), o)
		if err != nil {
			return err
		}
		if output == formatJSON {
			return json.NewEncoder(os.Stdout).Encode(scores)
		}
		rows := [][]string{
			{"POOL", "HORIZON", "FORECASTER", fmt.Sprint("PINBALL LOSS AT ", o.Config.Spot.Confidence), "COVERAGE"},
		}
		for _, s := range scores {
			horizon := unit.FormatDuration(time.Duration(s.HorizonSeconds * float64(time.Second)))
			rows = append(rows, []string{
				string(s.Pool), horizon, s.Forecaster, strconv.FormatFloat(s.PinballLoss, 'f', 2, 64),
				show.Percent(s.Coverage),
			})
		}
		return show.Table(os.Stdout, rows)
	}
	return command
}
