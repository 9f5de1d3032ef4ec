package rpc

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

// dependentCommands sends the commands that may name other jobs as dependencies.
type dependentCommands struct {
	finder   *jobFinder
	commands *command.Sender
}

// send sends a command that has dependencies. If a job that they name ends while it is on its
// way, placement no longer knows how, and refuses. It is then sent again with that filled in.
func (s *dependentCommands) send(
	ctx context.Context, asked []*ebbv1.Dependency, command *busv1.Command,
) (*busv1.Reply, error) {
	if len(asked) > work.MaxDependencies {
		return nil, apierror.Invalid(
			"dependencies has %d items, expected at most %d; a dependency on a whole array counts as one",
			len(asked), work.MaxDependencies)
	}
	var sent []work.Dependency
	var refused error
	for {
		dependencies, err := s.resolve(ctx, asked)
		if err != nil {
			return nil, err
		}
		if refused != nil && slices.Equal(dependencies, sent) {
			return nil, refused
		}
		sent, command.Dependencies = dependencies, codec.Each(dependencies, codec.EncodeDependency)
		reply, err := s.commands.ToPlacement(ctx, command)
		refused = err
		if status.Code(err) != codes.FailedPrecondition {
			return reply, err
		}
	}
}

func (s *dependentCommands) resolve(
	ctx context.Context, asked []*ebbv1.Dependency,
) (dependencies []work.Dependency, err error) {
	for _, a := range asked {
		if ebbv1.Condition_name[int32(a.GetCondition())] == "" {
			return nil, apierror.Invalid(
				"condition is %d, expected CONDITION_SUCCEEDED, CONDITION_ENDED, CONDITION_FAILED or CONDITION_STARTED",
				a.GetCondition())
		}
		names, err := s.finder.names(ctx, "a dependency's job_id", a.GetJobId(), authz.See)
		if err != nil {
			return nil, err
		}
		if len(dependencies)+len(names) > work.MaxDependencies {
			return nil, apierror.Invalid(
				"the dependencies name more than %d jobs; a dependency on a whole array counts as one",
				work.MaxDependencies)
		}
		for _, name := range names {
			on, err := s.finder.named(ctx, name, authz.See)
			if err != nil {
				return nil, err
			}
			d, err := s.finder.judge(ctx, on, a.GetCondition())
			if err != nil {
				return nil, err
			}
			dependencies = append(dependencies, d)
		}
	}
	return dependencies, nil
}

// judge returns a dependency as it stands now.
func (s *jobFinder) judge(ctx context.Context, on work.Target, condition ebbv1.Condition) (work.Dependency, error) {
	job, err := s.find(ctx, on)
	if err != nil {
		return work.Dependency{}, err
	}
	until := cmp.Or(work.Milestone(condition), work.Succeeds)
	return work.Dependency{On: on, Name: job.GetId(), Until: until, Fulfilment: job.Progress.Fulfils(until)}, nil
}

// judgeOwn returns a job's dependencies as they stand now. The right to name them was checked when they were set.
func (s *jobFinder) judgeOwn(ctx context.Context, job *ebbv1.Job) (dependencies []work.Dependency, _ error) {
	for _, own := range job.GetDependencies() {
		name, _ := work.ParseJobName(own.GetJobId())
		on, err := s.lookUp(ctx, name)
		if err != nil {
			return nil, err
		}
		d, err := s.judge(ctx, on, own.GetCondition())
		if err != nil {
			return nil, err
		}
		dependencies = append(dependencies, d)
	}
	return dependencies, nil
}

// addFulfilments says how each of a job's dependencies stands. One that has been met stays met, even if the job
// that it names is requeued. A read goes without them rather than wait for the ledger.
func (s *jobFinder) addFulfilments(ctx context.Context, t work.Target, job *ebbv1.Job) {
	if len(job.GetDependencies()) == 0 {
		return
	}
	if awaits, live := s.view.Awaits(t); live || job.GetState() == ebbv1.State_STATE_SUCCEEDED {
		for _, own := range job.GetDependencies() {
			if !slices.ContainsFunc(awaits, func(d work.Dependency) bool {
				return d.Name == own.GetJobId() && d.Until == work.Milestone(own.GetCondition())
			}) {
				own.Fulfilment = ebbv1.Fulfilment_FULFILMENT_MET
			}
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reasonsTimeout)
	defer cancel()
	if dependencies, err := s.judgeOwn(ctx, job); err == nil {
		job.Dependencies = codec.Each(dependencies, withFulfilment)
	}
}

func withFulfilment(d work.Dependency) *ebbv1.Dependency {
	return &ebbv1.Dependency{
		JobId: d.Name, Condition: ebbv1.Condition(d.Until), Fulfilment: ebbv1.Fulfilment(d.Fulfilment),
	}
}
