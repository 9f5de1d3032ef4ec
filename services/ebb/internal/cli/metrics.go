package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func metricsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "metrics",
		Short:   "Show fragmentation, stranded GPU time, waits and preemptions",
		Example: "  ebb metrics --since 7d",
		Args:    noArguments,
	}
	request := &ebbv1.GetMetricsRequest{}
	command.Flags().Var(value(&request.Since, "DURATION", "24h", then(parsePositiveDuration, durationpb.New)), "since",
		"how far to look back, at most 30d; the start is rounded down to the hour")

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		metrics, err := r.GetMetrics(ctx, request)
		if err != nil {
			return err
		}
		return r.print(metrics, func(w io.Writer) error { return show.Metrics(w, metrics) })
	})
}
