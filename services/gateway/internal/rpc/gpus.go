package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// addUse tells of a running job what it makes of its GPUs.
func (s *Server) addUse(job *ebbv1.Job) {
	if job.GetArray() != nil || job.GetState() != ebbv1.State_STATE_RUNNING {
		return
	}
	a := job.GetAttempts()[len(job.GetAttempts())-1]
	job.GpuUse, job.Idle = s.Telemetry.Use(work.AttemptID{Job: numberOf(job), Number: int(a.GetNumber())}, a.GetWorkers())
}

// listIdle returns the idle ones among a page of running jobs.
func (s *Server) listIdle(ctx context.Context, filter jobFilter, from work.JobID, size int) *ebbv1.ListJobsResponse {
	response := &ebbv1.ListJobsResponse{}
	running := func(job *ebbv1.Job, budget string) bool {
		return job.GetState() == ebbv1.State_STATE_RUNNING && filter.passes(job, budget)
	}
	for i, job := range s.View.JobsThat(caller(ctx), running, from, maxPageSize+1) {
		if i == maxPageSize || len(response.GetJobs()) == size {
			response.NextPageToken = numberOf(job).String()
			break
		}
		if s.addUse(job); job.GetIdle() {
			response.Jobs = append(response.Jobs, job)
		}
	}
	return response
}
