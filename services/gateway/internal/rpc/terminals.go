package rpc

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/terminalrelay"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
)

const maxSessionCommand = 16 << 10

var terminalType = lazy.Regexp(`^[\w.+-]{0,64}$`)

// terminals is the user's end of ebb attach, ebb exec and ebb port-forward.
type terminals struct {
	conn   *nats.Conn
	nodes  *view.Nodes
	finder *jobFinder
	logger *slog.Logger
}

// OpenSession implements ebb.v1.EbbService.
func (s *terminals) OpenSession(stream grpc.BidiStreamingServer[ebbv1.SessionFrame, ebbv1.SessionFrame]) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	request := first.GetOpen()
	if err := checkSession(request); err != nil {
		return err
	}
	job, err := s.enterable(ctx, request.GetJobId())
	if err != nil {
		return err
	}
	attempt, err := runningAttempt(job, request)
	if err != nil {
		return err
	}
	request.JobId, request.Attempt = numberOf(job).String(), attempt.GetNumber() // an agent does not know 17_3
	node, kind := attempt.GetWorkers()[request.GetWorker()].GetNode(), "attach"
	if len(request.GetCommand()) > 0 {
		kind = "exec" // the command stays out of the log, like all else that is typed
	} else if request.GetPort() != 0 {
		kind = "port-forward"
	}
	logger := s.logger.With("kind", kind, "user", authz.CallerOf(ctx).Name, "token",
		authn.IDOf(authn.GrantOf(ctx).Hash),
		"job", job.GetId(), "owner", job.GetUser(), "worker", request.GetWorker(), "node", node)
	logger.InfoContext(ctx, "a session begins")
	defer logger.InfoContext(ctx, "a session has ended")
	agent := terminalrelay.Agent{Node: work.NodeName(node), Bridge: s.nodes.BridgeOf(work.NodeName(node))}
	if request.GetPort() != 0 && agent.Bridge != work.NoBridge {
		return status.Errorf(codes.FailedPrecondition, "job %s runs in a pod; use kubectl port-forward", job.GetId())
	}
	return terminalrelay.Call(ctx, s.conn, agent, request, stream)
}

func checkSession(r *ebbv1.SessionRequest) error {
	switch command := strings.Join(r.GetCommand(), " "); {
	case r == nil:
		return apierror.Invalid("the first frame has no open, expected the job to enter")
	case r.GetPort() > math.MaxUint16 || (r.GetPort() != 0 && len(r.GetCommand()) > 0):
		return apierror.Invalid("port is %d, expected 1 to %d and no command", r.GetPort(), math.MaxUint16)
	case len(command) > maxSessionCommand || strings.ContainsRune(command, 0):
		return apierror.Invalid("command has %d bytes, expected at most %d and no NUL", len(command), maxSessionCommand)
	case !terminalType().MatchString(r.GetTerminalType()):
		return apierror.Invalid("terminal_type is %.70q, expected a value of TERM such as xterm-256color",
			r.GetTerminalType())
	}
	return bus.Status(environment.Variables(r.GetEnv()).Check())
}

// enterable returns a job as whose Unix user the caller may act.
func (s *terminals) enterable(ctx context.Context, text string) (*ebbv1.Job, error) {
	id, err := s.finder.oneJob(ctx, "job_id", text, authz.See)
	if err != nil {
		return nil, err
	}
	jobs, err := s.finder.jobs(ctx, []work.JobID{id})
	if err != nil {
		return nil, err
	}
	if c := authz.CallerOf(ctx); c.Role != event.RoleAdmin && c.Name != jobs[0].Owner.User {
		return nil, status.Errorf(codes.PermissionDenied,
			"job %d belongs to %s; only they or an admin may attach to it, run a command in it or reach its ports",
			id, jobs[0].GetUser())
	}
	return jobs[0].Job, refuseWorkload(jobs[0].Job, "exec")
}

func runningAttempt(job *ebbv1.Job, r *ebbv1.SessionRequest) (*ebbv1.Attempt, error) {
	var latest *ebbv1.Attempt
	if attempts := job.GetAttempts(); len(attempts) > 0 {
		latest = attempts[len(attempts)-1]
	}
	switch {
	case len(r.GetCommand()) == 0 && r.GetPort() == 0 && !job.GetInteractive():
		return nil, apierror.Invalid(
			"job %[1]s has no terminal; try ebb logs -f %[1]s, or ebb exec %[1]s --pty for a shell inside it",
			job.GetId())
	case len(r.GetEnv()) > 0 && job.GetImage() != "": // they would show in the arguments of the container's client
		return nil, apierror.Invalid("env is given, but job %s has an image", job.GetId())
	case latest.GetStartTime() == nil || latest.GetEndTime() != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "job %s is not running", job.GetId())
	case r.GetAttempt() != 0 && r.GetAttempt() != latest.GetNumber():
		return nil, status.Errorf(codes.FailedPrecondition, "attempt %d of job %s is not running",
			r.GetAttempt(), job.GetId())
	case int(r.GetWorker()) >= len(latest.GetWorkers()):
		return nil, apierror.Invalid("worker is %d, expected 0 to %d", r.GetWorker(), len(latest.GetWorkers())-1)
	}
	return latest, nil
}
