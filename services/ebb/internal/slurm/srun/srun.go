// Package srun implements Slurm's srun command. Inside a job, srun starts tasks on the job's nodes. Outside a job, it
// first allocates one, and then runs itself inside that job.
package srun

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/node"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/peer"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

const usage = `Usage: srun [OPTION...] COMMAND [ARG...]

Start tasks on the nodes of this job, or get a job for them first. This is Ebb's srun, which takes Slurm's options:

  -n, --ntasks=N           how many tasks to start
  -N, --nodes=N            on how many nodes
      --ntasks-per-node=N  how many on each
  -c, --cpus-per-task=N    CPUs for each task
      --gpus-per-task=N    GPUs for each task
      --exact, --overlap   leave room for other steps, or share with them
  -K, --kill-on-bad-exit   end the step when a task fails
  -l, --label              put the task's number before each line
      --pty                run the first task in a terminal

Ebb's manual lists the rest, under "Coming from Slurm".
`

// exitUsage is Slurm's exit code for a wrong option.
const exitUsage = 255

// notRun is an error for which Ebb has not run a step that Slurm might have.
type notRun struct{ error }

// Run is the command.
func Run(ctx context.Context, args []string) error {
	job, err := allocation.Current()
	if err == nil {
		err = run(ctx, job, args)
	}
	if _, ebbsFault := errors.AsType[notRun](err); ebbsFault {
		failJob(job)
	}
	return err
}

// failJob keeps the job from succeeding without this step's work. A person at a terminal sees the error anyway.
func failJob(job *allocation.Allocation) {
	if scratch := allocation.CurrentScratch(); scratch != "" && (job == nil || !job.Slurm.Allocation) &&
		terminalSize() == nil {
		_ = os.WriteFile(scratch.Path(allocation.FailureName), nil, 0o600) // srun's own exit code remains
	}
}

func run(ctx context.Context, job *allocation.Allocation, args []string) error {
	settings, words, err := allOptions.Leading(args)
	if err != nil {
		command.Complain("srun", err)
		failJob(job)
		return command.Exit(exitUsage)
	}
	o := optionsOf(settings, os.Getenv)
	switch {
	case o.has("help") || o.has("usage"):
		_, err = fmt.Print(usage)
	case o.has("version"):
		_, err = fmt.Println(command.Version)
	case o.text("mpi") == "list":
		_, err = fmt.Println("MPI plugin types are...\n\tnone")
	case len(words) == 0:
		return errors.New("No command given to execute.") //nolint:revive,staticcheck // Slurm's words
	default:
		if err := checkSupported(settings, words); err != nil {
			return notRun{err}
		}
		return dispatch(ctx, &step{options: o, command: words, job: job}, settings, args)
	}
	return err
}

// dispatch finds the job that the step belongs to.
func dispatch(ctx context.Context, s *step, settings []getopt.Setting, args []string) error {
	id, plainJob := cmp.Or(s.options.text("jobid"), os.Getenv("SLURM_JOB_ID")), os.Getenv("EBB_JOB_ID")
	inOwnJob := s.job != nil && (id == s.job.Attempt.Job.String() || id == s.job.Array.Name(s.job.Attempt.Job))
	inPlainJob := s.job == nil && plainJob != "" && (id == "" || id == plainJob)
	switch {
	case inOwnJob || inPlainJob:
	case id != "":
		return forward(ctx, id, args, s.options.has("pty"))
	default:
		return allocateAndForward(ctx, settings, s.command, args, s.options.has("pty"))
	}
	if err := changeDir(settings); err != nil {
		return err
	}
	if inPlainJob {
		return s.runInPlainJob(ctx)
	}
	credentials, err := peer.CredentialsOf(s.job.Token)
	if err != nil {
		return notRun{err}
	}
	coordinator, err := credentials.DialCoordinator(ctx)
	if err != nil {
		return notRun{err}
	}
	return s.run(ctx, credentials, coordinator)
}

// changeDir follows each --chdir in turn. An srun outside the job puts its own directory first.
func changeDir(settings []getopt.Setting) error {
	for _, s := range settings {
		if s.Name != "chdir" {
			continue
		}
		dir, err := filepath.Abs(s.Value)
		if err := cmp.Or(err, os.Chdir(dir), os.Setenv("PWD", dir)); err != nil {
			return notRun{fmt.Errorf("the step's working directory: %w", err)}
		}
	}
	return nil
}

// runInPlainJob runs the step in a job that was not written for Slurm, and so has no coordinator.
func (s *step) runInPlainJob(ctx context.Context) error {
	if os.Getenv("EBB_WORKERS") != "1" {
		return notRun{errors.New("each worker of this job runs its command, so each would start the step; " +
			"submit the script with sbatch, or give it an #SBATCH line")}
	}
	id, _ := work.ParseJobName(os.Getenv("EBB_JOB_ID"))
	attempt, _ := strconv.Atoi(os.Getenv("EBB_ATTEMPT"))
	s.job = &allocation.Allocation{
		Attempt: work.AttemptID{Job: id.ID, Number: attempt}, User: os.Getenv("USER"),
		Nodes: []allocation.Node{{
			Name: work.NodeName(os.Getenv("EBB_NODE")), Address: "127.0.0.1", CPUs: unit.CPUs(runtime.NumCPU()) * unit.CPU,
			GPUs: len(strings.FieldsFunc(os.Getenv("CUDA_VISIBLE_DEVICES"), func(r rune) bool { return r == ',' })),
		}},
	}
	s.options["overcommit"] = option{} // its CPUs are not counted
	for name, value := range s.job.JobVariables() {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	credentials, err := peer.CredentialsOf(rand.Text())
	if err != nil {
		return notRun{err}
	}
	coordinator, err := node.ServeAlone(s.job, credentials)
	if err != nil {
		return notRun{err}
	}
	return s.run(ctx, credentials, coordinator)
}
