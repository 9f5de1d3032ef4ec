package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// SubmitJob implements ebb.v1.EbbService.
func (s *Server) SubmitJob(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	if !r.GetDryRun() && !s.Headroom.TakesWork() {
		return s.submittedBefore(ctx, r)
	}
	variables, err := s.takeVariables(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := s.commandAfter(ctx, r.GetDependencies(), &busv1.Command{Kind: &busv1.Command_Submit{Submit: r}, Environment: variables})
	switch {
	case err != nil:
		return nil, err
	case r.GetDryRun():
		job := s.View.Contract(codec.DecodeSpec(reply.GetDryRun().GetContract()))
		job.Prospect, job.Dependencies = reply.GetDryRun().GetProspect(), r.GetDependencies()
		job.Array = askedArray(r)
		s.concealOthers(caller(ctx), job.GetProspect())
		return job, nil
	}
	return s.submitted(ctx, reply)
}

// submitted returns the job of a reply. That of a lone job needs no second question to placement.
func (s *Server) submitted(ctx context.Context, reply *busv1.Reply) (*ebbv1.Job, error) {
	id := work.JobID(reply.GetJob())
	if job := s.View.Job(id); job != nil && job.GetArrayPlace() == nil {
		if job.GetState() == ebbv1.State_STATE_QUEUED {
			job.Reason = reply.GetReason()
		}
		return job.Job, nil
	}
	t, err := s.lookUp(ctx, work.JobName{ID: id})
	if err != nil {
		return nil, err
	}
	return s.job(ctx, t)
}

// submittedBefore refuses new work, but not the repeat of a request whose answer was lost.
func (s *Server) submittedBefore(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	room := s.Headroom.Room()
	if r.GetRequestId() != "" && room > 0 { // with none at all, placement cannot answer
		repeat := &ebbv1.SubmitJobRequest{RequestId: r.GetRequestId()}
		reply, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_Submit{Submit: repeat}, RepeatOnly: true})
		if err != nil {
			return nil, err
		}
		if reply.GetJob() != 0 {
			return s.submitted(ctx, reply)
		}
	}
	return nil, status.Errorf(codes.ResourceExhausted,
		"the cluster takes no new jobs, since the store of its log has less than its reserve of %s free; an operator must make room", s.Headroom.Reserve)
}
