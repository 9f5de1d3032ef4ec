package rpc

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// jobChanger cancels, requeues, holds, releases and updates jobs.
type jobChanger struct {
	access    *view.Access
	finder    *jobFinder
	commands  *command.Sender
	dependent *dependentCommands
	disk      *diskspace.Gauge
}

// HoldJob implements ebb.v1.EbbService.
func (s *jobChanger) HoldJob(ctx context.Context, r *ebbv1.HoldJobRequest) (*ebbv1.Job, error) {
	return s.change(ctx, r.GetId(), nil, func(job *view.Job) (*busv1.Command, error) {
		return &busv1.Command{Kind: &busv1.Command_PauseJob{PauseJob: job.GetNumber()}}, nil
	})
}

// ReleaseJob implements ebb.v1.EbbService.
func (s *jobChanger) ReleaseJob(ctx context.Context, r *ebbv1.ReleaseJobRequest) (*ebbv1.Job, error) {
	return s.change(ctx, r.GetId(), nil, func(job *view.Job) (*busv1.Command, error) {
		return &busv1.Command{Kind: &busv1.Command_ResumeJob{ResumeJob: job.GetNumber()}}, nil
	})
}

// UpdateJob implements ebb.v1.EbbService.
func (s *jobChanger) UpdateJob(ctx context.Context, r *ebbv1.UpdateJobRequest) (*ebbv1.Job, error) {
	return s.change(ctx, r.GetId(), r.GetDependencies(), func(job *view.Job) (*busv1.Command, error) {
		fields, err := codec.ChangedFields(r)
		if err != nil {
			return nil, bus.Status(err)
		}
		// A manager would be spending another team's budget, or showing the user a job that is hidden from them.
		c, personal := authz.CallerOf(ctx), work.Change{Fields: fields}.Has(work.FieldBudget, work.FieldDependencies)
		if personal && c.Role != event.RoleAdmin && c.Name != job.GetUser() {
			return nil, status.Errorf(codes.PermissionDenied,
				"job %s belongs to %s; only they or an admin may change its budget or its dependencies", job.GetId(),
				job.GetUser())
		}
		return &busv1.Command{
			Kind: &busv1.Command_UpdateJob{UpdateJob: &busv1.JobUpdate{Job: job.GetNumber(), Request: r}},
		}, nil
	})
}

// change sends a command about a job or an array that the caller could also cancel, and returns it as it then is.
func (s *jobChanger) change(
	ctx context.Context, id string, after []*ebbv1.Dependency, order func(*view.Job) (*busv1.Command, error),
) (*ebbv1.Job, error) {
	t, err := s.finder.target(ctx, "id", id, authz.Cancel)
	if err != nil {
		return nil, err
	}
	job, err := s.finder.find(ctx, t)
	if err != nil {
		return nil, err
	}
	command, err := order(job)
	if err != nil {
		return nil, err
	}
	command.WholeArray, command.Manages = t.Whole, s.access.Manages(authz.CallerOf(ctx), job.Owner.Budget)
	if len(after) == 0 {
		_, err = s.commands.ToPlacement(ctx, command)
	} else {
		_, err = s.dependent.send(ctx, after, command)
	}
	if err != nil {
		return nil, err
	}
	return s.finder.describe(ctx, t)
}

// CancelJob implements ebb.v1.EbbService.
func (s *jobChanger) CancelJob(ctx context.Context, r *ebbv1.CancelJobRequest) (*ebbv1.Job, error) {
	if err := authz.CheckForce(authz.CallerOf(ctx)); r.GetForce() && err != nil {
		return nil, err
	}
	t, err := s.finder.target(ctx, "id", r.GetId(), authz.Cancel)
	if err != nil {
		return nil, err
	}
	if _, err := s.commands.ToPlacement(ctx, &busv1.Command{
		Kind: &busv1.Command_Cancel{Cancel: uint64(t.Job)}, WholeArray: t.Whole, Force: r.GetForce(),
	}); err != nil {
		return nil, err
	}
	return s.finder.describe(ctx, t)
}
