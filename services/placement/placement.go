// Package placement is the scheduler service. It writes the events about config revisions, nodes, jobs, holds,
// attempts, evictions and demand samples. This package only connects the service's parts, and package core makes the
// decisions.
package placement

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

// A Report is a node's heartbeat.
type Report = core.Report

// Service fits the core to the shell.
type Service struct{ *core.Core }

// New returns the service as of an empty log.
func New() Service { return Service{core.New()} }

// Wake does what is due, and hands over all that has been decided.
func (s Service) Wake(_ context.Context, now time.Time, _ uint64) ([]event.Event, error) {
	s.Tick(now)
	return s.Take(), nil
}

// Resign prepares the nodes for a time without placement, in case no standby takes over.
func (s Service) Resign(now time.Time) { s.ExtendLeases(now) }

// Handle decides one command.
func (s Service) Handle(now time.Time, command *busv1.Command) *busv1.Reply {
	reply, err := s.dispatch(now, command)
	if err != nil {
		return bus.Refuse(err)
	}
	return reply
}

// Annotate says why the jobs that were just submitted wait, now that they have had their round.
func (s Service) Annotate(now time.Time, replies []*busv1.Reply) {
	var submitted []work.JobID
	for _, reply := range replies {
		if id := reply.GetJob(); id != 0 {
			submitted = append(submitted, work.JobID(id))
		}
	}
	if len(submitted) == 0 {
		return
	}
	reasons := s.Reasons(now, submitted)
	for _, reply := range replies {
		reply.Reason = reasons[work.JobID(reply.GetJob())].Reason
	}
}

func (s Service) dispatch(now time.Time, command *busv1.Command) (*busv1.Reply, error) {
	switch kind := command.GetKind().(type) {
	case *busv1.Command_Submit:
		if command.GetRepeatOnly() {
			id := s.Recall(now, work.Request{User: command.GetActor(), ID: kind.Submit.GetRequestId()})
			return &busv1.Reply{Kind: &busv1.Reply_Job{Job: uint64(id)}}, nil
		}
		return s.submit(now, command, kind.Submit)
	case *busv1.Command_PauseJob:
		return &busv1.Reply{}, s.Pause(now, target(command, kind.PauseJob), actor(command))
	case *busv1.Command_ResumeJob:
		return &busv1.Reply{}, s.Unpause(now, target(command, kind.ResumeJob), actor(command))
	case *busv1.Command_UpdateJob:
		return &busv1.Reply{}, s.update(now, command)
	case *busv1.Command_RequeueJob:
		return &busv1.Reply{}, s.requeue(now, command)
	case *busv1.Command_Cancel:
		return &busv1.Reply{}, s.cancel(now, command)
	case *busv1.Command_CreateReservation:
		request, err := codec.DecodeReservationRequest(command.GetActor(), kind.CreateReservation)
		if err != nil {
			return nil, err
		}
		return &busv1.Reply{}, s.Reserve(now, request)
	case *busv1.Command_DeleteReservation:
		name := work.ReservationName(kind.DeleteReservation.GetName())
		return &busv1.Reply{}, s.DeleteReservation(now, name, command.GetActor())
	case *busv1.Command_ApplyConfig:
		return s.applyConfig(now, command.GetActor(), command.GetRole(), kind.ApplyConfig)
	case *busv1.Command_Drain:
		order, err := codec.DecodeDrainRequest(now, command.GetActor(), kind.Drain)
		if err != nil {
			return nil, err
		}
		return &busv1.Reply{}, s.Drain(now, order)
	case *busv1.Command_Resume:
		return &busv1.Reply{}, s.Resume(now, work.NodeName(kind.Resume.GetName()), command.GetActor())
	case *busv1.Command_DeclareLost:
		return &busv1.Reply{}, s.DeclareLost(now, work.NodeName(kind.DeclareLost.GetName()), command.GetActor())
	case *busv1.Command_RemoveNode:
		return &busv1.Reply{}, s.RemoveNode(now, work.NodeName(kind.RemoveNode.GetName()), command.GetActor())
	case *busv1.Command_ExtendLeases:
		s.ExtendLeases(now)
		return &busv1.Reply{}, nil
	case *busv1.Command_Report:
		return s.heartbeat(now, kind.Report, command.GetJoined())
	case *busv1.Command_Reasons:
		return s.reasons(now, kind.Reasons), nil
	case *busv1.Command_Explain:
		return s.explain(now, work.JobID(kind.Explain)), nil
	case *busv1.Command_GetQuota:
		return &busv1.Reply{Kind: &busv1.Reply_Quota{Quota: s.quota(now)}}, nil
	}
	return s.dispatchBridge(now, command)
}

func (s Service) heartbeat(now time.Time, report *ebbv1.NodeReport, joined bool) (*busv1.Reply, error) {
	lease, err := s.Heartbeat(now, Report{
		Inventory:   codec.DecodeInventory(report.GetInventory()),
		Workers:     codec.DecodeWorkerReports(report, now),
		Conditions:  codec.Each(report.GetGpus(), codec.DecodeCondition),
		Trouble:     codec.DecodeDetail(report.GetTrouble()),
		LeaseSerial: report.GetLeaseSerial(),
		Health: work.Health{
			Pending: report.GetHealthPending(), Failure: codec.DecodeDetail(report.GetHealthFailure()),
		},
		Joined: joined,
	})
	return &busv1.Reply{Kind: &busv1.Reply_Lease{Lease: durationpb.New(lease)}, LeaseSerial: s.State().LeaseSerial}, err
}

func (s Service) submit(now time.Time, command *busv1.Command, r *ebbv1.SubmitJobRequest) (*busv1.Reply, error) {
	request, err := codec.DecodeRequest(command.GetActor(), r)
	if err != nil {
		return nil, err
	}
	request.Environment, request.Dependencies = codec.DecodeEnvironment(command.GetEnvironment()), dependencies(command)
	request.Trace = codec.DecodeTrace(command.GetTraceparent())
	if r.GetDryRun() {
		spec, prospect, err := s.Rehearse(now, request)
		if err != nil {
			return nil, err
		}
		return &busv1.Reply{
			Notes: s.Notes(request, spec),
			Kind: &busv1.Reply_DryRun{
				DryRun: &busv1.DryRun{Contract: codec.EncodeSpec(spec), Prospect: codec.EncodeExplanation(prospect)},
			},
		}, nil
	}
	id, err := s.Submit(now, request)
	reply := &busv1.Reply{Kind: &busv1.Reply_Job{Job: uint64(id)}}
	if j := s.State().Job(id); j != nil {
		reply.Notes = s.Notes(request, j.Spec)
	}
	return reply, err
}

// explain answers with no explanation for a job that does not wait.
func (s Service) explain(now time.Time, id work.JobID) *busv1.Reply {
	e, waits := s.Explain(now, id)
	if !waits {
		return &busv1.Reply{}
	}
	return &busv1.Reply{Kind: &busv1.Reply_Explanation{Explanation: codec.EncodeExplanation(e)}}
}

func (s Service) reasons(now time.Time, ids *busv1.JobIds) *busv1.Reply {
	reasons := &busv1.Reasons{ByJob: map[uint64]string{}, Obstacles: map[uint64]ebbv1.Obstacle{}}
	for id, wait := range s.Reasons(now, codec.Each(ids.GetJobs(), func(id uint64) work.JobID {
		return work.JobID(id)
	})) {
		reasons.ByJob[uint64(id)], reasons.Obstacles[uint64(id)] = wait.Reason, ebbv1.Obstacle(wait.Obstacle)
	}
	return &busv1.Reply{Kind: &busv1.Reply_Reasons{Reasons: reasons}}
}
