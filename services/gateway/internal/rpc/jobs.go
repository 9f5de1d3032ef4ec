package rpc

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

func (s *Server) permit(ctx context.Context, id work.JobID, needed authz.Right) error {
	c := caller(ctx)
	if c.Role == admin || (c.SeesAll() && needed == authz.See) { // whose job it is need not be looked up
		return nil
	}
	jobs, err := s.jobs(ctx, []work.JobID{id})
	if err != nil {
		return err
	}
	switch right := s.View.Right(c, jobs[0].Owner); {
	case right == authz.None:
		return status.Errorf(codes.PermissionDenied, "job %d is not %s's, nor of a budget that they are a member of", id, c.Name)
	case right < needed:
		return status.Errorf(codes.PermissionDenied, "job %d is %s's; only they, an admin or a manager of its budget may cancel it or change it: %s",
			id, jobs[0].GetUser(), s.whyNotManager(c, jobs[0].Owner.Budget))
	}
	return nil
}

// GetJob implements ebb.v1.EbbService.
func (s *Server) GetJob(ctx context.Context, r *ebbv1.GetJobRequest) (*ebbv1.Job, error) {
	t, err := s.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	job, err := s.job(ctx, t)
	if state := job.GetState(); !t.Whole && (state == ebbv1.State_STATE_STARTING || state == ebbv1.State_STATE_RUNNING) {
		job.Exposure = s.View.Exposure(caller(ctx), t.Job, time.Now())
		s.addUse(job)
	}
	return job, err
}

// WaitJob implements ebb.v1.EbbService.
func (s *Server) WaitJob(ctx context.Context, r *ebbv1.WaitJobRequest) (*ebbv1.Job, error) {
	t, err := s.target(ctx, "id", r.GetId(), authz.See)
	if err != nil {
		return nil, err
	}
	for position, _ := s.View.Position(); s.View.Lasts(t); position, _ = s.View.Position() {
		if err := s.View.Reach(ctx, position+1); err != nil {
			return nil, status.FromContextError(err).Err()
		}
	}
	return s.job(ctx, t)
}

// CancelJob implements ebb.v1.EbbService.
func (s *Server) CancelJob(ctx context.Context, r *ebbv1.CancelJobRequest) (*ebbv1.Job, error) {
	t, err := s.target(ctx, "id", r.GetId(), authz.Cancel)
	if err != nil {
		return nil, err
	}
	if _, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_Cancel{Cancel: uint64(t.Job)}, WholeArray: t.Whole}); err != nil {
		return nil, err
	}
	return s.job(ctx, t)
}

// ListJobs implements ebb.v1.EbbService. A page token is the id to go on from.
func (s *Server) ListJobs(ctx context.Context, r *ebbv1.ListJobsRequest) (*ebbv1.ListJobsResponse, error) {
	size, token, err := page(r.GetPageSize(), r.GetPageToken())
	if err != nil {
		return nil, err
	}
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	from := s.View.JobUpTo(work.JobID(cmp.Or(token, math.MaxUint64)))
	filter := jobFilter{r, caller(ctx).Name}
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
	s.addReasons(ctx, response.GetJobs())
	for _, job := range response.GetJobs() {
		s.addUse(job)
	}
	return response, nil
}

// list returns jobs from an id down, perhaps more than a page, and the id after the last that it
// looked at. The view knows which ids name jobs, and so which to ask the ledger for.
func (s *Server) list(ctx context.Context, filter jobFilter, from work.JobID, size int) ([]*ebbv1.Job, work.JobID, error) {
	c := caller(ctx)
	if states := filter.GetStates(); len(states) > 0 && !slices.ContainsFunc(states, view.Ended) {
		return s.View.JobsThat(c, filter.passes, from, size+1), 0, nil
	}
	if !filter.passesAll() || !c.SeesAll() {
		size = maxPageSize
	}
	var ids []work.JobID
	for ; from > 0 && len(ids) < size; from = s.View.JobUpTo(from - 1) {
		ids = append(ids, from)
	}
	jobs, err := s.jobs(ctx, ids)
	var wanted []*ebbv1.Job
	for _, job := range jobs {
		if filter.passes(job.Job, job.GetBudget()) && s.View.Sees(c, job.Owner) {
			wanted = append(wanted, s.View.AsSeenBy(c, job))
		}
	}
	return wanted, from, err
}

func (s *Server) job(ctx context.Context, t work.Target) (*ebbv1.Job, error) {
	job, err := s.find(ctx, t)
	if err != nil {
		return nil, err
	}
	s.addReasons(ctx, []*ebbv1.Job{job.Job})
	return s.View.AsSeenBy(caller(ctx), job), nil
}

// jobs returns jobs that exist, from the view if it still has them and else from the ledger.
func (s *Server) jobs(ctx context.Context, ids []work.JobID) ([]*view.Job, error) {
	jobs := codec.Each(ids, s.View.Job)
	var old []work.JobID
	for i, job := range jobs {
		if job == nil {
			old = append(old, ids[i])
		}
	}
	if len(old) == 0 {
		return jobs, nil
	}
	stories, err := s.oldStories(ctx, old)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if jobs[i] != nil {
			continue
		}
		if jobs[i] = s.View.JobFrom(stories, id); jobs[i] == nil {
			return nil, status.Errorf(codes.DataLoss, "the ledger lacks job %d; drop its database to have it rebuilt", id)
		}
	}
	return jobs, nil
}

// oldStories asks the ledger for some jobs, and for the first jobs of their arrays.
func (s *Server) oldStories(ctx context.Context, ids []work.JobID) (*view.Stories, error) {
	position, _ := s.View.Position()
	read := func(ids []work.JobID) (*view.Stories, error) {
		stories := &view.Stories{}
		for some := range slices.Chunk(slices.Sorted(slices.Values(ids)), maxPageSize) {
			if err := s.Ledger.Stories(ctx, position, some, stories); err != nil {
				return nil, unavailable(err)
			}
		}
		return stories, nil
	}
	stories, err := read(ids)
	if err != nil {
		return nil, err
	}
	if firsts := stories.Orphans(); len(firsts) > 0 {
		return read(append(firsts, ids...))
	}
	return stories, nil
}
