package scontrol

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// An action changes one job or array, which it is given as it was just before.
type action func(context.Context, ebbv1.EbbServiceClient, *ebbv1.Job) error

var jobActions = map[string]action{
	"hold": unfinished(hold), "uhold": unfinished(hold), "release": unfinished(release),
	"requeue": requeue(false), "requeuehold": requeue(true),
}

func hold(ctx context.Context, api ebbv1.EbbServiceClient, job *ebbv1.Job) error {
	_, err := api.HoldJob(ctx, &ebbv1.HoldJobRequest{Id: job.GetId()})
	return err
}

func release(ctx context.Context, api ebbv1.EbbServiceClient, job *ebbv1.Job) error {
	_, err := api.ReleaseJob(ctx, &ebbv1.ReleaseJobRequest{Id: job.GetId()})
	return err
}

func requeue(hold bool) action {
	return func(ctx context.Context, api ebbv1.EbbServiceClient, job *ebbv1.Job) error {
		_, err := api.RequeueJob(ctx, &ebbv1.RequeueJobRequest{Id: job.GetId(), Hold: hold})
		return err
	}
}

// unfinished returns an action that refuses a job that has ended.
func unfinished(act action) action {
	return func(ctx context.Context, api ebbv1.EbbServiceClient, job *ebbv1.Job) error {
		if job.GetEndTime() != nil {
			return refusal.Unfit.Errorf("Job has already finished")
		}
		return act(ctx, api, job)
	}
}

func actOnJobs(ctx context.Context, verb string, words []string) error {
	for i, word := range words {
		if key, value, found := strings.Cut(word, "="); found && abbreviates(key, "jobid", 3) {
			words[i] = value
		}
		if strings.HasPrefix(verb, "requeue") {
			words[i] = ownTask(words[i], os.Getenv)
		}
	}
	return forEachJob(ctx, words, jobActions[verb])
}

// ownTask names the task that the command runs in by its index, if it is given as $SLURM_JOB_ID. The id of an array's
// first task is also that of the whole array.
func ownTask(id string, variable func(string) string) string {
	index := variable("SLURM_ARRAY_TASK_ID")
	if index != "" && id == variable("SLURM_JOB_ID") && id == variable("SLURM_ARRAY_JOB_ID") {
		return id + "_" + index
	}
	return id
}

// forEachJob goes on after a job that the cluster refuses, and then fails.
func forEachJob(ctx context.Context, lists []string, act action) error {
	ids, err := jobview.ParseIDs(lists)
	switch {
	case err != nil:
		return queryargs.Fail("Invalid job id specified for job %v", err)
	case len(ids) == 0:
		return errors.New("expected the id of a job, such as 17")
	case slices.ContainsFunc(ids, func(id jobview.ID) bool { return id.Step != "" }):
		return errors.New("expected the id of a job, not of a step")
	}
	return command.OnCluster(func(api ebbv1.EbbServiceClient) (result error) {
		for _, id := range ids {
			job, err := api.GetJob(ctx, &ebbv1.GetJobRequest{Id: id.String()})
			if status.Code(err) == codes.NotFound {
				err = refusal.NotFound.Errorf("Invalid job id specified")
			} else if err == nil {
				err = act(ctx, api, job)
			}
			if status.Code(err) == codes.Unavailable {
				return err
			} else if err != nil {
				result = queryargs.Fail("%s for job %s", codec.ErrorText(err), id.String())
			}
		}
		return result
	})
}
