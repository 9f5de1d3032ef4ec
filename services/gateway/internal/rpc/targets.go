package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func numberOf(job *ebbv1.Job) work.JobID { return work.JobID(job.GetNumber()) }

// target returns the job or array that an id names, if the caller has a right to it, with the view up to date.
func (s *Server) target(ctx context.Context, field, text string, needed authz.Right) (work.Target, error) {
	name, ok := work.ParseJobName(text)
	if !ok {
		return work.Target{}, invalid("%s is %.40q, expected a job's id, such as 17", field, text)
	}
	if err := s.sync(ctx); err != nil {
		return work.Target{}, err
	}
	if s.View.JobUpTo(name.ID) != name.ID {
		return work.Target{}, status.Errorf(codes.NotFound, "there is no job %s", name)
	}
	if err := s.permit(ctx, name.ID, needed); err != nil { // an array's jobs have one owner
		return work.Target{}, err
	}
	return s.lookUp(ctx, name)
}

// existing is target for what only one job can be asked.
func (s *Server) existing(ctx context.Context, field, text string, needed authz.Right) (work.JobID, error) {
	t, err := s.target(ctx, field, text, needed)
	if err == nil && t.Whole {
		return 0, invalid("%s is %d, which is an array; name one of its jobs, as in %[2]d_INDEX", field, t.Job)
	}
	return t.Job, err
}

func (s *Server) lookUp(ctx context.Context, name work.JobName) (work.Target, error) {
	job := s.View.Array(name.ID)
	if job == nil {
		var err error
		if job, err = s.find(ctx, work.Target{Job: name.ID}); err != nil {
			return work.Target{}, err
		}
	}
	isArray := job.GetArray() != nil || job.GetArrayPlace().GetId() == uint64(name.ID)
	if !name.Indexed {
		return work.Target{Job: name.ID, Whole: isArray}, nil
	}
	if !isArray {
		return work.Target{}, status.Errorf(codes.NotFound, "there is no job %s: %d is not an array", name, name.ID)
	}
	indexes, err := job.Indexes.List()
	offset, found := slices.BinarySearch(indexes, name.Index)
	if err != nil || !found {
		return work.Target{}, status.Errorf(codes.NotFound, "there is no job %s: the indexes of array %d are %.80s", name, name.ID, job.Indexes)
	}
	return work.Target{Job: name.ID + work.JobID(offset)}, nil
}

// find returns a job that exists, or an array as one job.
func (s *Server) find(ctx context.Context, t work.Target) (*view.Job, error) {
	if array := s.View.Array(t.Job); t.Whole && array != nil {
		return array, nil
	}
	jobs, err := s.jobs(ctx, []work.JobID{t.Job})
	if err != nil {
		return nil, err
	}
	if !t.Whole {
		return jobs[0], nil
	}
	ids := make([]work.JobID, jobs[0].GetArrayPlace().GetSize())
	for i := range ids {
		ids[i] = t.Job + work.JobID(i)
	}
	stories, err := s.oldStories(ctx, ids)
	if err != nil {
		return nil, err
	}
	if array := s.View.ArrayFrom(stories, t.Job); array != nil {
		return array, nil
	}
	return nil, status.Errorf(codes.DataLoss, "the ledger lacks jobs of array %d; drop its database to have it rebuilt", t.Job)
}

// collapseArrays puts each array in place of its jobs on a page. The next page begins below the last array.
func (s *Server) collapseArrays(ctx context.Context, page *ebbv1.ListJobsResponse) error {
	var jobs []*ebbv1.Job
	var last work.JobID
	for _, job := range page.GetJobs() {
		switch id := work.JobID(job.GetArrayPlace().GetId()); id {
		case 0:
			jobs = append(jobs, job)
		case last:
		default:
			array, err := s.find(ctx, work.Target{Job: id, Whole: true})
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

// askedArray describes that of a request that placement has accepted, if it has one.
func askedArray(r *ebbv1.SubmitJobRequest) *ebbv1.ArraySummary {
	array, err := work.ParseArray(r.GetArray())
	if err != nil {
		return nil
	}
	indexes, _ := array.Indexes.List()
	return &ebbv1.ArraySummary{Indexes: string(array.Indexes), Size: uint32(len(indexes)), Limit: uint32(array.Limit)}
}
