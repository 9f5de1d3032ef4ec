// Package tasks runs the tasks of a Slurm job's steps on one node. The tasks are children of one of the job's own
// processes, so they inherit the job's user, cgroups and sandbox.
package tasks

import (
	"context"
	"crypto/rand"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
)

// KillWait is the time between SIGTERM and SIGKILL when a step is ended, as in Slurm.
const KillWait = 30 * time.Second

// A Service is safe for concurrent use. The zero value runs nothing.
type Service struct {
	stepv1.UnimplementedTaskServiceServer

	mu    sync.Mutex
	steps map[uint32]*step
}

type stream = grpc.BidiStreamingServer[stepv1.TaskInput, stepv1.TaskOutput]

// RunTasks implements ebb.step.v1.TaskService.
func (s *Service) RunTasks(srun stream) error {
	first, err := srun.Recv()
	if err != nil {
		return err
	}
	launch := first.GetLaunch()
	if len(launch.GetTasks()) == 0 {
		return status.Error(codes.InvalidArgument, "the first message launches no task")
	}
	var sending sync.Mutex
	send := func(output *stepv1.TaskOutput) {
		sending.Lock()
		defer sending.Unlock()
		_ = srun.Send(output) // the tasks of an srun that has gone are killed below
	}
	step := s.start(launch, send)
	defer s.forget(launch.GetStep())
	go step.feed(srun)

	// Under notice, the worker's supervisor decides how long processes have left.
	end := func(signal syscall.Signal) {
		if !peer.UnderNotice() {
			step.signal(signal, true)
		}
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(srun.Context(), func() {
		end(syscall.SIGTERM)
		select {
		case <-time.After(KillWait):
			end(syscall.SIGKILL)
		case <-done:
		}
	})()
	var running sync.WaitGroup
	for _, t := range step.tasks {
		running.Go(t.wait)
	}
	running.Wait()
	end(syscall.SIGKILL) // what the tasks have left behind
	for _, t := range step.tasks {
		running.Go(t.finishOutput)
	}
	running.Wait()
	return nil
}

// start holds back signals until every task is there to get them.
func (s *Service) start(launch *stepv1.Launch, send func(*stepv1.TaskOutput)) *step {
	s.mu.Lock()
	defer s.mu.Unlock()
	started := &step{marker: "EBB_STEP=" + rand.Text()}
	for _, spec := range launch.GetTasks() {
		spec.Env = append(spec.Env, started.marker)
		started.tasks = append(started.tasks, startTask(launch, spec, send))
	}
	if s.steps == nil {
		s.steps = map[uint32]*step{}
	}
	s.steps[launch.GetStep()] = started
	return started
}

func (s *Service) forget(step uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.steps, step)
}

// Idle reports whether no step has tasks here.
func (s *Service) Idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.steps) == 0
}

// SignalTasks implements ebb.step.v1.TaskService.
func (s *Service) SignalTasks(_ context.Context, r *stepv1.SignalRequest) (*stepv1.Empty, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, step := range s.steps {
		if r.Step == nil || r.GetStep() == id {
			step.signal(syscall.Signal(r.GetSignal()), r.GetDescendants())
		}
	}
	return &stepv1.Empty{}, nil
}
