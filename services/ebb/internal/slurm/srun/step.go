package srun

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/layout"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A step is one run of srun inside a job.
type step struct {
	options options
	command []string
	job     *allocation.Allocation

	request     *stepv1.StepRequest
	reservation *stepv1.Reservation
}

// run returns once all the step's tasks have ended.
func (s *step) run(ctx context.Context, credentials peer.Credentials, coordinator *grpc.ClientConn) (err error) {
	if s.request, err = requestOf(s.options, s.job, func(text string) { s.say("Warning: " + text) }); err != nil {
		return err
	}
	w, err := newWatch(s)
	if err != nil {
		return err
	}
	ctx, release := context.WithCancel(ctx)
	defer release()
	if err := s.reserve(ctx, release, stepv1.NewCoordinatorServiceClient(coordinator)); err != nil {
		return err
	}
	launches, launchErr := s.launches()
	inputs, inputErr := s.openInputs()
	if err := cmp.Or(launchErr, inputErr); err != nil {
		return err
	}
	if w.outputs, err = s.openOutputs(); err != nil {
		return err
	}
	w.catchSignals()
	var launching errgroup.Group
	for i, share := range s.reservation.GetNodes() {
		node := &nodeStream{name: s.nodeName(share), share: share}
		w.nodes = append(w.nodes, node)
		launching.Go(func() error { return node.launch(ctx, credentials, launches[i], w.news) })
	}
	if err := launching.Wait(); err != nil {
		return notRun{err}
	}
	if s.options.has("pty") {
		restore, err := takeTerminal(w.nodes[0])
		if err != nil {
			return err
		}
		defer restore()
	}
	for _, in := range inputs {
		go in.copyTo(w.nodes)
	}
	return w.untilEnd(ctx)
}

// say prints a remark that --quiet leaves out.
func (s *step) say(text string) {
	if !s.options.has("quiet") {
		fmt.Fprintln(os.Stderr, "srun:", text)
	}
}

// reserve waits for the step's CPUs and GPUs. It has them until the context ends, which giveUp brings about.
func (s *step) reserve(ctx context.Context, giveUp func(), coordinator stepv1.CoordinatorServiceClient) error {
	patience, err := s.options.count("immediate")
	if err != nil {
		return err
	}
	stream, err := coordinator.Reserve(ctx, s.request)
	if err != nil {
		return notRun{err}
	}
	job := s.job.Attempt.Job
	if s.reservation, err = stream.Recv(); err == nil && len(s.reservation.GetNodes()) == 0 {
		if s.options.has("immediate") {
			defer time.AfterFunc(time.Duration(patience)*time.Second, giveUp).Stop()
		}
		s.say(fmt.Sprintf("Job %d step creation temporarily disabled, retrying (%v)", job, layout.ErrBusy))
		s.reservation, err = stream.Recv()
		if ctx.Err() != nil {
			err = layout.ErrBusy
		} else if err == nil {
			s.say(fmt.Sprint("Step created for job ", job))
		}
	}
	if status.Code(err) == codes.Unavailable {
		return notRun{err}
	} else if err != nil {
		return fmt.Errorf("Unable to create step for job %d: %s", job, codec.ErrorText(err)) //nolint:staticcheck // Slurm's words
	}
	return nil
}

func (s *step) nodeName(share *stepv1.Share) string { return string(s.job.Nodes[share.GetRank()].Name) }

// tasks yields what tells each task's files from the others'.
func (s *step) tasks() iter.Seq[work.OutputValues] {
	return func(yield func(work.OutputValues) bool) {
		task := s.job.OutputValues()
		task.Step = new(int(s.reservation.GetStep()))
		task.Name = cmp.Or(s.options.text("job-name"), task.Name)
		for nodeID, share := range s.reservation.GetNodes() {
			for _, id := range share.GetTasks() {
				task.Rank, task.NodeID, task.Node = int(id), nodeID, work.NodeName(s.nodeName(share))
				if !yield(task) {
					return
				}
			}
		}
	}
}

// launches returns what to send to each of the step's nodes.
func (s *step) launches() (launches []*stepv1.Launch, _ error) {
	commandOf, programErr := programOf(s.options, s.command)
	bindGPUs, gpuErr := gpuBinding(s.options, s.request)
	bindCPUs, cpuErr := cpuBinding(s.options, s.request)
	dir, dirErr := os.Getwd()
	if err := cmp.Or(programErr, gpuErr, cpuErr, dirErr); err != nil {
		return nil, notRun{err}
	}
	raw := func(text string) []byte { return []byte(text) }
	passed := exported(s.options.text("export"), os.Environ())
	env := codec.Each(append(passed, s.stepVariables()...), raw)
	for nodeID, share := range s.reservation.GetNodes() {
		threads := threadVariables(passed, s.request.GetCpusPerTask(), share)
		launch := &stepv1.Launch{Step: s.reservation.GetStep(), Env: env, WorkingDir: raw(dir), GuardMpi: s.guardsMPI()}
		for localID, id := range share.GetTasks() {
			command, err := commandOf(int(id))
			if err != nil {
				return nil, err
			}
			task := &stepv1.Task{
				Id: id, Command: codec.Each(command, raw),
				Env:     append(taskVariables(nodeID, localID, share), threads...),
				JobCpus: uint32(s.job.CPUsOn(int(share.GetRank()))),
			}
			bindGPUs(task, localID, share)
			bindCPUs(task, localID, share)
			if id == 0 && s.options.has("pty") {
				task.Terminal = terminalSize()
			}
			launch.Tasks = append(launch.Tasks, task)
		}
		launches = append(launches, launch)
	}
	return launches, nil
}

// mpiDaemons are what mpirun starts on each node with srun. They launch the ranks themselves.
var mpiDaemons = []string{"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy"}

func (s *step) guardsMPI() bool {
	return s.request.GetTasks() > 1 && s.options.text("mpi") != "none" &&
		!slices.Contains(mpiDaemons, filepath.Base(s.command[0]))
}
