package rpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// visibleOutput is a stream that leaves out the attempts that a job had under budgets that the caller may not see.
type visibleOutput struct {
	grpc.ServerStreamingServer[ebbv1.OutputChunk]
	access  *view.Access
	finder  *jobFinder
	job     work.JobID
	asked   uint32          // the one attempt that was asked for, or 0
	visible map[uint32]bool // by attempt
}

func (s *jobOutput) onlyVisibleOutput(
	stream grpc.ServerStreamingServer[ebbv1.OutputChunk], job work.JobID, attempt uint32,
) grpc.ServerStreamingServer[ebbv1.OutputChunk] {
	if authz.CallerOf(stream.Context()).SeesAll() {
		return stream
	}
	return visibleOutput{stream, s.access, s.finder, job, attempt, map[uint32]bool{}}
}

func (o visibleOutput) Send(chunk *ebbv1.OutputChunk) error {
	switch visible, err := o.sees(o.Context(), chunk.GetAttempt().GetNumber()); {
	case err != nil:
		return err
	case visible:
		return o.ServerStreamingServer.Send(chunk)
	case o.asked != 0:
		return status.Errorf(codes.PermissionDenied, "attempt %d ran under another team's budget", o.asked)
	}
	return nil
}

// sees looks the job up afresh for each attempt, since it may move while its output is being followed.
func (o visibleOutput) sees(ctx context.Context, attempt uint32) (bool, error) {
	if visible, known := o.visible[attempt]; known {
		return visible, nil
	}
	if err := syncView(ctx, o.access); err != nil {
		return false, err
	}
	job, err := o.finder.find(ctx, work.Target{Job: o.job})
	if err != nil {
		return false, err
	}
	o.visible[attempt] = o.access.Sees(authz.CallerOf(ctx), job.OfAttempt(int(attempt)))
	return o.visible[attempt], nil
}
