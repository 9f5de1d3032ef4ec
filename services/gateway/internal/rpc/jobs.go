package rpc

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// jobReader shows, lists, explains and waits for jobs.
type jobReader struct {
	view     *view.Jobs
	access   *view.Access
	finder   *jobFinder
	commands *command.Sender
	gpuLoad  *gpuload.Readings
}

// GetJob implements ebb.v1.EbbService.
func (s *jobReader) GetJob(ctx context.Context, r *ebbv1.GetJobRequest) (*ebbv1.Job, error) {
	t, err := s.finder.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	job, err := s.finder.describe(ctx, t)
	if err != nil {
		return nil, err
	}
	s.view.AddControls(authz.CallerOf(ctx), t.Job, job)
	if state := job.GetState(); !t.Whole &&
		(state == ebbv1.State_STATE_STARTING || state == ebbv1.State_STATE_RUNNING) {
		job.Exposure = s.view.Exposure(authz.CallerOf(ctx), t.Job, time.Now())
		s.addUse(job)
	}
	return job, nil
}

// WaitJob implements ebb.v1.EbbService.
func (s *jobReader) WaitJob(ctx context.Context, r *ebbv1.WaitJobRequest) (*ebbv1.Job, error) {
	t, err := s.finder.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	for position, _ := s.view.Position(); s.view.Lasts(t); position, _ = s.view.Position() {
		if err := s.view.Reach(ctx, position+1); err != nil {
			return nil, status.FromContextError(err).Err()
		}
	}
	return s.finder.describe(ctx, t)
}

// ListJobs implements ebb.v1.EbbService. A page token is the id to go on from.
func (s *jobReader) ListJobs(ctx context.Context, r *ebbv1.ListJobsRequest) (*ebbv1.ListJobsResponse, error) {
	size, token, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	if err := syncView(ctx, s.view); err != nil {
		return nil, err
	}
	from := s.view.JobUpTo(work.JobID(cmp.Or(token, math.MaxUint64)))
	named, err := s.finder.expand(ctx, r.GetIds())
	if err != nil {
		return nil, err
	}
	filter := jobFilter{r, authz.CallerOf(ctx).Name, named}
	if r.GetIdle() {
		return s.listIdle(ctx, filter, from, size), nil
	}
	jobs, next, err := s.list(ctx, filter, from, size)
	if err != nil {
		return nil, err
	}
	response := &ebbv1.ListJobsResponse{Jobs: jobs}
	if len(jobs) > size {
		response.Jobs, response.NextPageToken = jobs[:size], numberOf(jobs[size]).String()
	} else if next != 0 {
		response.NextPageToken = next.String()
	}
	if !r.GetExpandArrays() {
		if err := s.collapseArrays(ctx, response); err != nil {
			return nil, err
		}
	}
	s.finder.addReasons(ctx, response.GetJobs())
	for _, job := range response.GetJobs() {
		s.addUse(job)
	}
	return response, nil
}

// list returns jobs from an id down, perhaps more than a page, and the id after the last that it
// looked at.
func (s *jobReader) list(
	ctx context.Context, filter jobFilter, from work.JobID, size int,
) ([]*ebbv1.Job, work.JobID, error) {
	c := authz.CallerOf(ctx)
	states, since := filter.GetStates(), filter.GetSinceTime()
	if (len(states) > 0 && !slices.ContainsFunc(states, view.Ended)) ||
		(since != nil && len(filter.GetIds()) == 0 && s.view.HasAllSince(since.AsTime())) {
		return s.view.JobsThat(filter.query(c), from, size+1), 0, nil
	}
	if !filter.passesAll() || !c.SeesAll() {
		size = maxPageSize
	}
	ids, err := s.finder.candidates(ctx, filter, from, size+1)
	if err != nil {
		return nil, 0, err
	}
	var next work.JobID
	if len(ids) > size {
		ids, next = ids[:size], ids[size]
	}
	jobs, err := s.finder.jobs(ctx, ids)
	var wanted []*ebbv1.Job
	for _, job := range jobs {
		if filter.passes(job.Job) && s.access.Sees(c, job.Owner) {
			wanted = append(wanted, s.view.AsSeenBy(c, job))
		}
	}
	return wanted, next, err
}

// collapseArrays puts each array in place of its jobs on a page. The next page begins below the last array.
func (s *jobReader) collapseArrays(ctx context.Context, page *ebbv1.ListJobsResponse) error {
	var jobs []*ebbv1.Job
	var last work.JobID
	for _, job := range page.GetJobs() {
		switch id := work.JobID(job.GetArrayPlace().GetId()); id {
		case 0:
			jobs = append(jobs, job)
		case last:
		default:
			array, err := s.finder.find(ctx, work.Target{Job: id, Whole: true})
			if err != nil {
				return err
			}
			jobs, last = append(jobs, array.Job), id
		}
	}
	switch next, _ := work.ParseJobName(page.GetNextPageToken()); {
	case last == 1:
		page.NextPageToken = ""
	case last != 0 && next.ID >= last:
		page.NextPageToken = (last - 1).String()
	}
	page.Jobs = jobs
	return nil
}

// addUse tells of a running job what it makes of its GPUs.
func (s *jobReader) addUse(job *ebbv1.Job) {
	if job.GetArray() != nil || job.GetState() != ebbv1.State_STATE_RUNNING {
		return
	}
	a := job.GetAttempts()[len(job.GetAttempts())-1]
	job.GpuUse, job.Idle = s.gpuLoad.Use(work.AttemptID{Job: numberOf(job), Number: int(a.GetNumber())}, a.GetWorkers())
}

// listIdle returns the idle ones among a page of running jobs.
func (s *jobReader) listIdle(ctx context.Context, filter jobFilter, from work.JobID, size int) *ebbv1.ListJobsResponse {
	response := &ebbv1.ListJobsResponse{}
	running := filter.query(authz.CallerOf(ctx))
	running.OnePerArray, running.Summary = false, func(job view.JobSummary) bool {
		return job.State == ebbv1.State_STATE_RUNNING && filter.passesSummary(job)
	}
	for i, job := range s.view.JobsThat(running, from, maxPageSize+1) {
		if i == maxPageSize || len(response.GetJobs()) == size {
			response.NextPageToken = numberOf(job).String()
			break
		}
		s.addUse(job)
		if job.GetIdle() {
			response.Jobs = append(response.Jobs, job)
		}
	}
	return response
}

// ExplainJob implements ebb.v1.EbbService.
func (s *jobReader) ExplainJob(ctx context.Context, r *ebbv1.ExplainJobRequest) (*ebbv1.Explanation, error) {
	t, err := s.finder.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	if first := s.view.FirstWaiting(t.Job); t.Whole && first != 0 {
		t = work.Target{Job: first}
	}
	reply, err := s.commands.ToPlacement(ctx, &busv1.Command{Kind: &busv1.Command_Explain{Explain: uint64(t.Job)}})
	if err != nil {
		return nil, err
	}
	job, err := s.finder.find(ctx, t)
	if err != nil {
		return nil, err
	}
	if e := reply.GetExplanation(); e != nil {
		e.JobId, e.State = job.GetId(), ebbv1.State_STATE_QUEUED
		concealOthers(s.view, authz.CallerOf(ctx), e)
		return e, nil
	}
	return &ebbv1.Explanation{JobId: job.GetId(), State: job.GetState(), Reason: job.GetReason()}, nil
}
