package rpc

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// maxNamedJobs is the most jobs that the ids in one request for a list may stand for.
const maxNamedJobs = 1_000_000

// expand returns the jobs that some ids stand for, in rising order. It leaves out an id that names nothing.
func (s *jobFinder) expand(ctx context.Context, ids []string) (named []work.JobID, _ error) {
	if len(ids) > maxPageSize {
		return nil, apierror.Invalid("there are %d ids, expected at most %d", len(ids), maxPageSize)
	}
	var existing []work.JobID
	names := map[work.JobID][]work.JobName{}
	for _, text := range ids {
		name, ok := work.ParseJobName(text)
		if !ok {
			return nil, apierror.Invalid("ids has %.40q, expected a job's id, such as 17", text)
		}
		if names[name.ID] == nil && s.view.JobUpTo(name.ID) == name.ID {
			existing = append(existing, name.ID)
		}
		names[name.ID] = append(names[name.ID], name)
	}
	jobs, err := s.jobs(ctx, existing)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		if s.access.Sees(authz.CallerOf(ctx), job.Owner) {
			named = append(named, standFor(names[existing[i]], job)...)
		}
		if len(named) > maxNamedJobs {
			return nil, apierror.Invalid("ids stands for more than %d jobs; name fewer arrays at once", maxNamedJobs)
		}
	}
	slices.Sort(named)
	return slices.Compact(named), nil
}

// standFor returns the jobs that some names stand for, all of which begin with one job's number.
func standFor(names []work.JobName, job *view.Job) (ids []work.JobID) {
	first, place := numberOf(job.Job), job.GetArrayPlace()
	beginsArray := place.GetId() == uint64(first)
	if slices.Contains(names, work.JobName{ID: first}) {
		ids = append(ids, first)
		for offset := uint32(1); beginsArray && offset < place.GetSize(); offset++ {
			ids = append(ids, first+work.JobID(offset))
		}
	} else if beginsArray {
		indexes, _ := job.Indexes.List() // they were checked at submission
		for _, name := range names {
			if offset, found := slices.BinarySearch(indexes, name.Index); found {
				ids = append(ids, first+work.JobID(offset))
			}
		}
	}
	return ids
}

// candidates returns up to a number of the jobs that may pass a filter, from an id down.
func (s *jobFinder) candidates(
	ctx context.Context, filter jobFilter, from work.JobID, most int,
) ([]work.JobID, error) {
	switch {
	case len(filter.GetIds()) > 0:
		end, _ := slices.BinarySearch(filter.named, from+1)
		return highest(slices.Clone(filter.named[:end]), most), nil
	case filter.GetSinceTime() != nil:
		position, _ := s.view.Position()
		since := unit.Later(filter.GetSinceTime().AsTime(), time.Unix(0, 0))
		active, err := s.ledger.JobsActiveSince(ctx, position, since, from, most)
		if err != nil {
			return nil, apierror.Unavailable(err)
		}
		// A job that has not ended may have had no event since then.
		held := s.view.JobsThat(filter.query(authz.CallerOf(ctx)), from, most)
		return highest(append(active, codec.Each(held, numberOf)...), most), nil
	}
	return s.view.Candidates(filter.query(authz.CallerOf(ctx)), from, most), nil
}

// highest returns up to a number of some ids, each once and in falling order. It reorders them in place.
func highest(ids []work.JobID, most int) []work.JobID {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	slices.Reverse(ids)
	return ids[:min(most, len(ids))]
}
