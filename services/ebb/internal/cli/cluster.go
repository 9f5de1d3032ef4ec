package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func sharesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "shares",
		Short:   "Show each budget's fair share, recent usage and standing",
		Example: "  ebb shares --pool H100 --users",
		Args:    noArguments,
	}
	request := &ebbv1.GetSharesRequest{}
	command.Flags().StringVar(&request.Pool, "pool", "", "only the pool of this GPU `MODEL`")
	command.Flags().BoolVar(&request.ByUser, "users", false, "add a line for each user whose work you may see")

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		shares, err := r.GetShares(ctx, request)
		if err != nil {
			return err
		}
		return r.print(shares, func(w io.Writer) error { return show.Shares(w, shares) })
	})
}

func quotaCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "quota",
		Short:   "Show how much of each pool is lent to spot jobs",
		Example: "  ebb quota --watch",
		Args:    noArguments,
	}
	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		quota, err := r.GetQuota(ctx, &ebbv1.GetQuotaRequest{})
		if err != nil {
			return err
		}
		return r.print(quota, func(w io.Writer) error { return show.Quota(w, quota) })
	})
}

func forecastCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "forecast",
		Short:   "Show the forecast of demand from hp and budgeted jobs, and its past accuracy",
		Example: "  ebb forecast --pool H100 --by-organization",
		Args:    noArguments,
	}
	request := &ebbv1.GetForecastRequest{}
	command.Flags().StringVar(&request.Pool, "pool", "", "only the pool of this GPU `MODEL`")
	command.Flags().BoolVar(&request.ByOrganization, "by-organization", false,
		"add each organization's own forecast, which is made at the end of each hour")

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		forecast, err := r.GetForecast(ctx, request)
		if err != nil {
			return err
		}
		return r.print(forecast, func(w io.Writer) error { return show.Forecast(w, forecast) })
	})
}
