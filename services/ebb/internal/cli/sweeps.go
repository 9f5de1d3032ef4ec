package cli

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

var dependencyFlags = []struct {
	name, until string
	condition   ebbv1.Condition
}{
	{"after", "succeeded", ebbv1.Condition_CONDITION_SUCCEEDED},
	{"after-any", "ended in any way", ebbv1.Condition_CONDITION_ENDED},
	{"after-failure", "ended without success", ebbv1.Condition_CONDITION_FAILED},
	{"after-start", "started", ebbv1.Condition_CONDITION_STARTED},
}

func addSweepFlags(flags *pflag.FlagSet, r *ebbv1.SubmitJobRequest) {
	flags.StringVar(&r.Array, "array", "",
		"submit an array with one job for each of these `INDEXES`, such as 0-499, 1,3,7 or 0-99:2; "+
			"add %20 to run at most 20 at once")
	for _, f := range dependencyFlags {
		flags.Var(value(&r.Dependencies, "IDS", "", func(text string) ([]*ebbv1.Dependency, error) {
			all := r.GetDependencies()
			for _, id := range work.SplitJobNames(text) {
				if _, err := work.ExpandJobNames(id); err != nil {
					return nil, errors.New("expected the ids of jobs or arrays, such as 17 or 17_3,18 or 17_[3-5]")
				}
				all = append(all, &ebbv1.Dependency{JobId: id, Condition: f.condition})
			}
			return all, nil
		}), f.name, "wait until these jobs or arrays have "+f.until)
	}
	flags.Var(value(&r.Retries, "N", "", whole[uint32](0, math.MaxInt32)), "retries",
		"how many times to retry the job when its command fails")
	flags.Var(value(&r.RetryBackoff, "DURATION", "", then(parsePositiveDuration, durationpb.New)), "retry-backoff",
		"the delay before the first retry, which doubles for each later retry (default 10s)")
	flags.BoolVar(&r.Hold, "hold", false, "hold the job until you run ebb release")
	flags.Var(beginFlag(r), "begin", "stay out of the queue until this time, or for this long, such as 2h")
	flags.BoolVar(&r.Singleton, "singleton", false, "wait until your earlier jobs with the same --name have ended")
}

func holdCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "hold ID...",
		Short:   "Keep jobs from starting until they are released",
		Example: "  ebb hold 17",
	}
	return onJobs(command, queuedJobs, func(ctx context.Context, r *remote, id string) (*ebbv1.Job, error) {
		return r.HoldJob(ctx, &ebbv1.HoldJobRequest{Id: id})
	})
}

func releaseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "release ID...",
		Short:   "Let held jobs start",
		Example: "  ebb release 17",
	}
	return onJobs(command, queuedJobs, func(ctx context.Context, r *remote, id string) (*ebbv1.Job, error) {
		return r.ReleaseJob(ctx, &ebbv1.ReleaseJobRequest{Id: id})
	})
}
