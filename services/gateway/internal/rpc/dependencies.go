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
		return nil, apierror.Invalid("dependencies has %d items, expected at most %d; one on an array counts once",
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
		d := work.Dependency{Until: cmp.Or(work.Milestone(a.GetCondition()), work.Succeeds)}
		if d.On, err = s.finder.target(ctx, "a dependency's job_id", a.GetJobId(), authz.See); err != nil {
			return nil, err
		}
		job, err := s.finder.find(ctx, d.On)
		if err != nil {
			return nil, err
		}
		d.Name, d.Fulfilment = job.GetId(), job.Progress.Fulfils(d.Until)
		dependencies = append(dependencies, d)
	}
	return dependencies, nil
}
