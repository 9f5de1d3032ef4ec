package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// A read goes without the reasons why its jobs wait rather than wait longer than this for them.
const reasonsTimeout = time.Second

// JobLedger has the jobs that are too old for the view.
type JobLedger interface {
	JobEvents(ctx context.Context, asOf uint64, jobs []work.JobID, into event.Folder) error
	JobsActiveSince(ctx context.Context, asOf uint64, since time.Time, from work.JobID, most int) ([]work.JobID, error)
}

// A jobFinder looks jobs up by name in the view, or in the ledger if they are old, and checks the caller's rights.
type jobFinder struct {
	view   *view.Jobs
	access *view.Access
	caller bus.Caller
	ledger JobLedger
}

func newJobFinder(d Dependencies) *jobFinder {
	return &jobFinder{view: d.View.Jobs, access: d.View.Access, caller: d.Caller, ledger: d.Ledger}
}

// refuseWorkload is for what Ebb leaves to kubectl, so that Kubernetes' own access rules apply.
func refuseWorkload(job *ebbv1.Job, verb string) error {
	if w := job.GetWorkload(); w != nil {
		return status.Errorf(codes.FailedPrecondition, "job %s represents %s; use kubectl %s on its pods",
			job.GetId(), codec.DecodeWorkload(w), verb)
	}
	return nil
}

func numberOf(job *ebbv1.Job) work.JobID { return work.JobID(job.GetNumber()) }

// find returns a job that exists, or an array as one job.
func (s *jobFinder) find(ctx context.Context, t work.Target) (*view.Job, error) {
	if array := s.view.Array(t.Job); t.Whole && array != nil {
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
	records, err := s.oldRecords(ctx, ids)
	if err != nil {
		return nil, err
	}
	if array := s.view.ArrayFrom(records, t.Job); array != nil {
		return array, nil
	}
	return nil, status.Errorf(codes.DataLoss, "the ledger lacks jobs of array %d; drop its database to have it rebuilt",
		t.Job)
}

func (s *jobFinder) permit(ctx context.Context, id work.JobID, needed authz.Right) error {
	c := authz.CallerOf(ctx)
	if c.Role == event.RoleAdmin || (c.SeesAllUsage() && needed == authz.See) { // whose job it is need not be looked up
		return nil
	}
	jobs, err := s.jobs(ctx, []work.JobID{id})
	if err != nil {
		return err
	}
	switch right := s.access.Right(c, jobs[0].Owner); {
	case right == authz.None:
		return status.Errorf(codes.PermissionDenied,
			"job %d does not belong to %s, or to a budget that they are a member of",
			id, c.Name)
	case right < needed:
		return status.Errorf(codes.PermissionDenied,
			"job %d belongs to %s; only they, an admin or a manager of its budget may cancel it or change it: %s",
			id, jobs[0].GetUser(), authz.WhyNotManager(s.access, c, jobs[0].Owner.Budget))
	}
	return nil
}

// describe returns a job or an array as the caller may see it, with the reason why it waits and how its
// dependencies stand.
func (s *jobFinder) describe(ctx context.Context, t work.Target) (*ebbv1.Job, error) {
	job, err := s.find(ctx, t)
	if err != nil {
		return nil, err
	}
	s.addReasons(ctx, []*ebbv1.Job{job.Job})
	s.addFulfilments(ctx, t, job.Job)
	return s.view.AsSeenBy(authz.CallerOf(ctx), job), nil
}

// jobs returns jobs that exist, from the view if it still has them and else from the ledger.
func (s *jobFinder) jobs(ctx context.Context, ids []work.JobID) ([]*view.Job, error) {
	jobs := codec.Each(ids, s.view.Job)
	var old []work.JobID
	for i, job := range jobs {
		if job == nil {
			old = append(old, ids[i])
		}
	}
	if len(old) == 0 {
		return jobs, nil
	}
	records, err := s.oldRecords(ctx, old)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if jobs[i] != nil {
			continue
		}
		jobs[i] = s.view.JobFrom(records, id)
		if jobs[i] == nil {
			return nil, status.Errorf(codes.DataLoss, "the ledger lacks job %d; drop its database to have it rebuilt",
				id)
		}
	}
	return jobs, nil
}

// oldRecords asks the ledger for some jobs, and for the first jobs of their arrays.
func (s *jobFinder) oldRecords(ctx context.Context, ids []work.JobID) (*view.JobRecords, error) {
	position, _ := s.view.Position()
	read := func(ids []work.JobID) (*view.JobRecords, error) {
		records := &view.JobRecords{}
		for some := range slices.Chunk(slices.Sorted(slices.Values(ids)), maxPageSize) {
			if err := s.ledger.JobEvents(ctx, position, some, records); err != nil {
				return nil, apierror.Unavailable(err)
			}
		}
		return records, nil
	}
	records, err := read(ids)
	if err != nil {
		return nil, err
	}
	if firsts := records.Orphans(); len(firsts) > 0 {
		return read(append(firsts, ids...))
	}
	return records, nil
}

// addReasons asks placement why the queued jobs wait.
func (s *jobFinder) addReasons(ctx context.Context, jobs []*ebbv1.Job) {
	queued, ids := map[uint64]*ebbv1.Job{}, &busv1.JobIds{}
	for _, job := range jobs {
		if id := numberOf(job); job.GetState() == ebbv1.State_STATE_QUEUED {
			if job.GetArray() != nil {
				id = s.view.FirstWaiting(id)
			}
			queued[uint64(id)], ids.Jobs = job, append(ids.Jobs, uint64(id))
		}
	}
	if len(queued) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reasonsTimeout)
	defer cancel()
	reply, err := bus.Placement.Call(ctx, s.caller,
		&busv1.Command{Kind: &busv1.Command_Reasons{Reasons: ids}})
	for id, job := range queued {
		job.Reason, job.Obstacle = reply.GetReasons().GetByJob()[id], reply.GetReasons().GetObstacles()[id]
		if err != nil {
			job.Reason = "placement does not answer"
		}
	}
}
