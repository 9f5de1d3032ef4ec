package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/present/statement"
)

func usageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "usage",
		Short: "Show the GPU time that has been charged for, and what it cost",
		Long: `Show the GPU time that has been charged for, and what it cost.

A running attempt is counted when it ends, or when the month ends. Dates, days and months use the
cluster's time zone.`,
		Example: "  ebb usage --month 2026-01 --by budget,user -o csv\n  ebb usage --from 2026-01-15 --budget vision --by day\n  ebb usage --by attempt,waiver",
		Args:    noArguments,
	}
	request := &ebbv1.GetUsageRequest{}
	var from, to pastTime
	dimensions := enumOf[ebbv1.Dimension]("DIMENSION_", ebbv1.Dimension_name)
	command.Flags().Var(value(&request.Month, "MONTH", "", parseMonth), "month", "only this month, such as 2026-01")
	command.Flags().Var(value(&from, "TIME", "", parsePastTime), "from",
		"the start of the period (default the beginning)")
	command.Flags().Var(value(&to, "TIME", "", parsePastTime), "to",
		"the end of the period, which is not included (default now)")
	command.Flags().StringVar(&request.Budget, "budget", "", "only the budget with this `PATH`, and those under it")
	command.Flags().Var(dimensions.several(&request.GroupBy, "LIST", "budget,class"), "by",
		"group by any of: organization, budget, user, pool, class, guarantee, price, waiver, attempt, day, month")
	command.MarkFlagsMutuallyExclusive("month", "from")
	command.MarkFlagsMutuallyExclusive("month", "to")

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		request.StartDate, request.StartTime = from.date(), codec.EncodeTime(from.time)
		request.EndDate, request.EndTime = to.date(), codec.EncodeTime(to.time)
		if r.format == formatFOCUS {
			request.GroupBy = append(statement.FOCUSDimensions(), request.GroupBy...)
		}
		usage, err := r.GetUsage(ctx, request)
		if err != nil {
			return err
		}
		return r.print(usage, func(w io.Writer) error {
			switch r.format {
			case formatCSV:
				return statement.UsageCSV(usage).WriteCSV(w)
			case formatFOCUS:
				return statement.UsageFOCUS(usage).WriteCSV(w)
			case formatHTML:
				return statement.WritePage(w, statement.Usage(usage))
			}
			return show.Document(w, statement.Usage(usage))
		})
	}, formatCSV, formatFOCUS, formatHTML)
}

var parseMonth = then(rating.ParseMonth, rating.Month.String)
