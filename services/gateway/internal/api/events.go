package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/access"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// ReadEvents implements ebb.v1.EbbService.
func (s *Server) ReadEvents(r *ebbv1.ReadEventsRequest, stream grpc.ServerStreamingServer[ebbv1.LoggedEvent]) error {
	ctx := stream.Context()
	filter := eventFilter{server: s, owners: map[work.JobID]access.Owner{}}
	if r.GetJobId() != "" {
		var err error
		if filter.job, err = s.existing(ctx, "job_id", r.GetJobId(), access.See); err != nil {
			return err
		}
	}
	head, err := s.Log.Head(ctx)
	if err != nil {
		return unavailable(err)
	}
	if r.GetAfterPosition() > uint64(head) {
		return invalid("after_position is %d, expected at most %d, the end of the log", r.GetAfterPosition(), head)
	}
	read := s.Log.Read
	if r.GetFollow() {
		read = s.Log.Follow
	}
	for entry, err := range read(ctx, events.Position(r.GetAfterPosition())) {
		if err != nil {
			return unavailable(err)
		}
		for i, encoded := range entry.Commit.GetEvents() {
			switch passes, err := filter.passes(ctx, entry.Position, encoded); {
			case err != nil:
				return err
			case !passes:
				continue
			}
			if err := stream.Send(&ebbv1.LoggedEvent{
				Position: uint64(entry.Position), Index: uint32(i), Time: entry.Commit.GetTime(), Writer: entry.Commit.GetWriter(), Event: encoded,
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxRememberedOwners bounds the memory of one stream.
const maxRememberedOwners = 100_000

// An eventFilter picks the events that one caller has asked for, and may see.
type eventFilter struct {
	server *Server
	job    work.JobID // 0 for all
	owners map[work.JobID]access.Owner
}

func (f *eventFilter) passes(ctx context.Context, position events.Position, encoded *ebbv1.Event) (bool, error) {
	c := caller(ctx)
	if f.job == 0 && c.SeesAll() {
		return true, nil
	}
	e, err := wire.DecodeEvent(encoded)
	if err != nil {
		return false, unavailable(err)
	}
	switch job := event.JobOf(e); {
	case f.job != 0 && job != f.job && work.JobID(encoded.GetAttemptEvicted().GetForJob()) != f.job:
		return false, nil
	case c.SeesAll():
		return true, nil
	case job == 0:
		return public(e), nil
	}
	if err := f.server.View.Reach(ctx, uint64(position)); err != nil {
		return false, unavailable(err)
	}
	owner, err := f.owner(ctx, e)
	return err == nil && f.server.View.Right(c, owner) >= access.See, err
}

// owner returns that of an event's job. It seldom has to ask, as a job's first event says.
func (f *eventFilter) owner(ctx context.Context, e event.Event) (access.Owner, error) {
	id := event.JobOf(e)
	if owner, known := f.owners[id]; known {
		return owner, nil
	}
	if len(f.owners) >= maxRememberedOwners {
		clear(f.owners)
	}
	if submitted, ok := e.(event.JobSubmitted); ok {
		f.owners[id] = access.Owner{Budget: submitted.Spec.Budget, User: submitted.Spec.User}
		return f.owners[id], nil
	}
	jobs, err := f.server.jobs(ctx, []work.JobID{id})
	if err != nil {
		return access.Owner{}, err
	}
	f.owners[id] = jobs[0].Owner
	return jobs[0].Owner, nil
}

// public reports whether every user may see an event that is of no job. A new kind is hidden until
// it is listed here.
func public(e event.Event) bool {
	switch e.(type) {
	case event.ConfigApplied, event.NodeJoined, event.NodeTraitsChanged, event.NodeWithdrawn, event.NodeLost, event.NodeReturned,
		event.NodeDrainOrdered, event.NodeDrainBegan, event.NodeResumed, event.PreemptionBackedOff, event.PreemptionResumed,
		event.DemandSampled, event.ForecastPublished, event.QuotaPublished, event.CostModelPublished:
		return true
	}
	return false
}
