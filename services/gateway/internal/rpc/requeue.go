package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// RequeueJob implements ebb.v1.EbbService.
func (s *jobChanger) RequeueJob(ctx context.Context, r *ebbv1.RequeueJobRequest) (*ebbv1.Job, error) {
	return s.change(ctx, r.GetId(), nil, func(job *view.Job) (*busv1.Command, error) {
		if why := whyNotReopened(job.Job); why != "" {
			return nil, status.Errorf(codes.FailedPrecondition, "job %s cannot be requeued: %s", job.GetId(), why)
		}
		order := &busv1.JobRequeue{Job: job.GetNumber(), Hold: r.GetHold()}
		command := &busv1.Command{Kind: &busv1.Command_RequeueJob{RequeueJob: order}}
		reopens := job.GetArray() != nil || view.Ended(job.GetState())
		if reopens && !s.disk.TakesWork() {
			return nil, diskFull(s.disk)
		}
		// A job that waits may fail for a dependency before the command arrives. One that runs must not need the ledger.
		if reopens || job.GetState() == ebbv1.State_STATE_QUEUED {
			dependencies, err := s.finder.judgeOwn(ctx, job.Job)
			if err != nil {
				return nil, err
			}
			command.Dependencies = codec.Each(dependencies, codec.EncodeDependency)
		}
		return command, nil
	})
}

// whyNotReopened explains the refusals that placement cannot, because it has forgotten the job. It is empty if
// placement must decide.
func whyNotReopened(job *ebbv1.Job) string {
	failed := func(c *ebbv1.StateCount) bool { return c.GetState() == ebbv1.State_STATE_FAILED }
	switch state, array := job.GetState(), job.GetArray(); {
	case array != nil && !slices.ContainsFunc(array.GetCounts(), failed):
		return "it is an array, and none of its jobs has failed; to restart one that runs, name it as " +
			job.GetId() + "_INDEX"
	case state == ebbv1.State_STATE_SUCCEEDED:
		return "it has succeeded; submit it again"
	case state == ebbv1.State_STATE_CANCELLED:
		return "it was cancelled; submit it again"
	}
	interactive := job.GetInteractive() || job.GetSlurm().GetAllocation()
	return work.WhyNotRequeued(job.GetNoRequeue(), interactive && job.WorkspaceGpus == nil)
}
