package rpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// jobSubmitter takes new jobs.
type jobSubmitter struct {
	view         *view.Jobs
	finder       *jobFinder
	commands     *command.Sender
	dependent    *dependentCommands
	environments *environment.Store
	disk         *diskspace.Gauge
}

// SubmitJob implements ebb.v1.EbbService.
func (s *jobSubmitter) SubmitJob(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	if !r.GetDryRun() && !s.disk.TakesWork() {
		return s.submittedBefore(ctx, r)
	}
	variables, err := s.takeVariables(ctx, r)
	if err != nil {
		return nil, err
	}
	command := &busv1.Command{Kind: &busv1.Command_Submit{Submit: r}, Environment: variables}
	reply, err := s.dependent.send(ctx, r.GetDependencies(), command)
	switch {
	case err != nil:
		return nil, err
	case r.GetDryRun():
		job := s.view.Contract(codec.DecodeSpec(reply.GetDryRun().GetContract()))
		job.Prospect = reply.GetDryRun().GetProspect()
		job.Dependencies = codec.Each(codec.Each(command.GetDependencies(), codec.DecodeDependency), withFulfilment)
		job.Array, job.Notes = askedArray(r), reply.GetNotes()
		concealOthers(s.view, authz.CallerOf(ctx), job.GetProspect())
		return job, nil
	}
	job, err := s.submitted(ctx, reply)
	if err == nil {
		job.Notes = reply.GetNotes()
	}
	return job, err
}

// submitted returns the job of a reply. That of a lone job needs no second question to placement.
func (s *jobSubmitter) submitted(ctx context.Context, reply *busv1.Reply) (*ebbv1.Job, error) {
	id := work.JobID(reply.GetJob())
	if job := s.view.Job(id); job != nil && job.GetArrayPlace() == nil {
		if job.GetState() == ebbv1.State_STATE_QUEUED {
			job.Reason = reply.GetReason()
		}
		s.finder.addFulfilments(ctx, work.Target{Job: id}, job.Job)
		return job.Job, nil
	}
	t, err := s.finder.lookUp(ctx, work.JobName{ID: id})
	if err != nil {
		return nil, err
	}
	return s.finder.describe(ctx, t)
}

// submittedBefore refuses new work, but not the repeat of a request whose answer was lost.
func (s *jobSubmitter) submittedBefore(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	room := s.disk.Room()
	if r.GetRequestId() != "" && room > 0 { // with none at all, placement cannot answer
		repeat := &ebbv1.SubmitJobRequest{RequestId: r.GetRequestId()}
		reply, err := s.commands.ToPlacement(ctx, &busv1.Command{
			Kind: &busv1.Command_Submit{Submit: repeat}, RepeatOnly: true,
		})
		if err != nil {
			return nil, err
		}
		if reply.GetJob() != 0 {
			return s.submitted(ctx, reply)
		}
	}
	return nil, diskFull(s.disk)
}

func diskFull(disk *diskspace.Gauge) error {
	return status.Errorf(codes.ResourceExhausted,
		"the cluster takes no new jobs, because the event log has less than %s of free disk space; "+
			"an operator must free some space", disk.Reserve)
}

// takeVariables moves the values and the script out of a request, so that they go no further than the gateway.
// Those of a request that makes no job are swept up with the rest.
func (s *jobSubmitter) takeVariables(ctx context.Context, r *ebbv1.SubmitJobRequest) (*ebbv1.Environment, error) {
	variables := environment.Variables(r.GetEnv())
	taken, err := work.Environment{Names: variables.Names()}, variables.Check()
	if script := r.GetScript(); err == nil && script != nil {
		variables, err = variables.With(script)
	}
	if r.GetSlurm() != nil {
		variables = variables.WithJobKey(authn.NewJobKey(authn.GrantOf(ctx)))
	}
	r.Env, r.Script = nil, nil
	if err == nil && len(variables) > 0 && !r.GetDryRun() {
		taken.Key, err = s.environments.Put(ctx, time.Now(), variables)
	}
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		return nil, bus.Status(err)
	}
	return codec.EncodeEnvironment(taken), apierror.Unavailable(err)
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
