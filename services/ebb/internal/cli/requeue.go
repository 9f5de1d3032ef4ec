package cli

import (
	"context"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func requeueCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "requeue ID...",
		Short: "Run jobs again under the same ids",
		Long: `Run jobs again under the same ids. A job that has failed or timed out goes back in the queue. A running
job gets its notice period, stops, and is then requeued. If you name a whole array, only its failed jobs
run again.`,
		Example: "  ebb requeue 17\n  ebb requeue --hold 17   # to raise its time limit before it starts",
	}
	hold := command.Flags().Bool("hold", false, "hold the requeued jobs until you run ebb release")
	return onJobs(command, startedJobs, func(ctx context.Context, r *remote, id string) (*ebbv1.Job, error) {
		return r.RequeueJob(ctx, &ebbv1.RequeueJobRequest{Id: id, Hold: *hold})
	})
}
