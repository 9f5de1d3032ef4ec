package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func jobsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "jobs",
		Short:   "List jobs, newest first",
		Example: "  ebb jobs -u me --state queued,running --watch\n  ebb jobs --budget vision --class spot --name 'sweep-*'",
		Args:    noArguments,
	}
	request, limit := &ebbv1.ListJobsRequest{}, 0
	command.Flags().Var(jobStates.several(&request.States, "STATES", ""), "state", "only jobs in these states")
	command.Flags().StringSliceVarP(&request.Users, "user", "u", nil,
		"only the jobs of these `USERS`; use me for your own jobs")
	command.Flags().StringVar(&request.Budget, "budget", "", "only jobs of the budget at this `PATH`, or below it")
	command.Flags().Var(jobClasses.several(&request.Classes, "CLASSES", ""), "class", "only jobs of these classes")
	command.Flags().StringVar(&request.Name, "name", "",
		"only jobs whose name matches a `PATTERN`, in which * matches any text")
	command.Flags().StringVar(&request.Node, "node", "",
		"only jobs whose latest attempt has a worker on the node of this `NAME`")
	command.Flags().BoolVar(&request.ExpandArrays, "expand", false, "list each job of an array on its own line")
	command.Flags().BoolVar(&request.Idle, "idle", false,
		"only running jobs whose GPUs have all been under 5% utilization for 10 minutes")
	command.Flags().Var(value(&limit, "N", "1000", whole(1, math.MaxInt32)), "limit",
		"the maximum number of jobs to list")

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListJobsResponse{}
		for more := true; more; more = all.GetNextPageToken() != "" && len(all.GetJobs()) < limit {
			request.PageSize, request.PageToken = int32(limit-len(all.GetJobs())), all.GetNextPageToken()
			page, err := r.ListJobs(ctx, request)
			if err != nil {
				return err
			}
			all.Jobs, all.NextPageToken = append(all.Jobs, page.GetJobs()...), page.GetNextPageToken()
		}
		if all.GetNextPageToken() != "" && !r.watch {
			defer fmt.Fprintln(os.Stderr, "There are older jobs; raise --limit to see them.")
		}
		return r.print(all, func(w io.Writer) error { return show.Jobs(w, all.GetJobs(), time.Now()) })
	})
}

func jobCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "job ID",
		Short:   "Show a job, with its attempts and their charges",
		Example: "  ebb job 17\n  ebb job 17_3 -o json",
		Args:    oneJob,
	}
	return watchable(command, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.GetJob(ctx, &ebbv1.GetJobRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return r.print(job, func(w io.Writer) error { return show.Job(w, job, time.Now()) })
	})
}

func whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "why ID",
		Short:   "Explain why a job is waiting, which jobs are ahead of it, and when it may start",
		Example: "  ebb why 17 --watch",
		Args:    oneJob,
	}
	return watchable(command, func(ctx context.Context, r *remote, args []string) error {
		explanation, err := r.ExplainJob(ctx, &ebbv1.ExplainJobRequest{Id: args[0]})
		if err != nil {
			return err
		}
		return r.print(explanation, func(w io.Writer) error { return show.Why(w, explanation, time.Now()) })
	})
}

func waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait for a job to end, and exit with its exit code",
		Long: `Wait for a job to end, and exit with the job's exit code. If the job did not succeed and has no other
exit code to report, the exit code is 1.`,
		Example: "  ebb wait 17",
		Args:    oneJob,
	}
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		var job *ebbv1.Job
		if err := client.Persist(ctx, func() (err error) {
			job, err = r.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: args[0]})
			return err
		}); err != nil {
			return err
		}
		err := r.print(job, func(io.Writer) error {
			_, err := fmt.Fprintln(os.Stderr, show.Status(job))
			return err
		})
		if err != nil || job.GetState() == ebbv1.State_STATE_SUCCEEDED {
			return err
		}
		return exitCode(max(exitFailure, job.GetExitCode()))
	})
}

func cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel ID...",
		Short: "Cancel jobs",
		Example: "  ebb cancel 17 18\n  ebb cancel 20_3   # one job of an array\n  ebb cancel '20_[3-5,9]'\n" +
			"  ebb cancel --user me --state queued",
	}
	force := command.Flags().Bool("force", false, "kill the workers at once, without notice; for admins only")
	return onJobs(command, unfinishedJobs, func(ctx context.Context, r *remote, id string) (*ebbv1.Job, error) {
		job, err := r.CancelJob(ctx, &ebbv1.CancelJobRequest{Id: id, Force: *force})
		endedByItself := job.GetState() == ebbv1.State_STATE_SUCCEEDED || job.GetState() == ebbv1.State_STATE_FAILED
		if endedByItself && job.GetArray() == nil {
			fmt.Fprintf(os.Stderr, "ebb: job %s had already ended, so there was nothing to cancel\n", job.GetId())
		}
		return job, err
	})
}
