package api

import (
	"time"

	"google.golang.org/grpc"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/retry"
	"github.com/ebb-scheduler/ebb/services/internal/wire"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

const outputPoll = 100 * time.Millisecond

// ReadOutput implements ebb.v1.EbbService.
func (s *Server) ReadOutput(r *ebbv1.ReadOutputRequest, stream grpc.ServerStreamingServer[ebbv1.OutputChunk]) error {
	ctx := stream.Context()
	id, err := s.existing(ctx, "id", r.GetId())
	if err != nil {
		return err
	}
	if job := s.View.Job(id); job != nil {
		if r.Worker != nil && r.GetWorker() >= job.GetWorkers() {
			return invalid("worker is %d, expected 0 to %d", r.GetWorker(), job.GetWorkers()-1)
		}
		if made := len(job.GetAttempts()); int(r.GetAttempt()) > made && !r.GetFollow() {
			return invalid("attempt is %d, but job %d has had %d", r.GetAttempt(), id, made)
		}
	}
	reader := s.Output.NewReader(id, r.GetAttempt(), r.Worker)
	for {
		// An agent stores the last output before it reports the exit, so ask in this order.
		more := r.GetFollow() && s.View.Unfinished(id)
		switch chunk, err := reader.Next(ctx); {
		case err != nil:
			return unavailable(err)
		case chunk != nil:
			if err := stream.Send(chunk); err != nil {
				return err
			}
		case more:
			retry.Sleep(ctx, outputPoll)
		default:
			return nil
		}
	}
}

// ReadEvents implements ebb.v1.EbbService.
func (s *Server) ReadEvents(r *ebbv1.ReadEventsRequest, stream grpc.ServerStreamingServer[ebbv1.LoggedEvent]) error {
	ctx := stream.Context()
	var job work.JobID
	if r.GetJobId() != "" {
		var err error
		if job, err = s.existing(ctx, "job_id", r.GetJobId()); err != nil {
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
			if job != 0 && !concerns(encoded, job) {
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

func concerns(encoded *ebbv1.Event, job work.JobID) bool {
	e, err := wire.DecodeEvent(encoded)
	return err == nil && (event.JobOf(e) == job || work.JobID(encoded.GetAttemptEvicted().GetForJob()) == job)
}
