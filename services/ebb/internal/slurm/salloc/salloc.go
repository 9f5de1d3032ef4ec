// Package salloc implements Slurm's salloc command. It allocates a job, and then runs a command on this machine. When
// that command calls srun, srun uses the job.
package salloc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/submit"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

const usage = `Usage: salloc [OPTION...] [COMMAND [ARG...]]

Get a job, and run a command or a shell on this machine until it ends. In it, srun starts tasks on the job's nodes.
This is Ebb's salloc. It takes the options of sbatch that describe a job, and -I, --immediate[=SECONDS].
`

var (
	ownOptions = getopt.Define("immediate|I? quiet|Q help|h usage version|V no-shell x11?")
	// idleOptions change nothing about the job.
	idleOptions = getopt.Define("verbose|v bell no-bell kill-command|K?")
)

// Run is the command.
func Run(ctx context.Context, args []string) error {
	settings, words, err := slices.Concat(ownOptions, idleOptions, submit.Options()).Leading(args)
	if err != nil {
		command.Complain("salloc", err)
		return command.Exit(255)
	}
	kept := []getopt.Setting{{Name: "job-name", Value: "interactive"}}
	for _, directive := range sbatch.FromEnvironment(os.Environ(), "SALLOC_") {
		kept = append(kept, directive.Setting)
	}
	say := func(text string) { fmt.Fprintln(os.Stderr, "salloc:", text) }
	for _, s := range settings {
		switch s.Name {
		case "help", "usage":
			_, err := fmt.Print(usage)
			return err
		case "version":
			_, err := fmt.Println(command.Version)
			return err
		case "no-shell", "x11":
			return fmt.Errorf("--%s is not supported by Ebb", s.Name)
		case "quiet":
			say = func(string) {}
		}
		if !slices.ContainsFunc(idleOptions, func(o getopt.Option) bool { return o.Name == s.Name }) {
			kept = append(kept, s)
		}
	}
	if len(words) == 0 {
		words = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
	}
	waiting, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return command.OnCluster(func(api ebbv1.EbbServiceClient) error {
		return Hold(waiting, api, "salloc", kept, words, func(_ context.Context, job *ebbv1.Job) error {
			say("Granted job allocation " + job.GetId())
			defer say("Relinquishing job allocation " + job.GetId())
			return runHere(job, words)
		})
	})
}

// runHere runs a command with the job's variables. Ctrl-C is the command's business, and other signals pass to it.
func runHere(job *ebbv1.Job, words []string) error {
	child := exec.Command(words[0], words[1:]...) //nolint:gosec,noctx // it is the user's, and signals pass to it
	child.Stdin, child.Stdout, child.Stderr, child.Env = os.Stdin, os.Stdout, os.Stderr, os.Environ()
	for name, value := range allocationOf(job).JobVariables() {
		child.Env = append(child.Env, name+"="+value)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for caught := range signals {
			_ = child.Process.Signal(caught) // it may have ended
		}
	}()
	_ = child.Wait() // its state says how it ended
	return command.Exit(command.ExitCodeOf(child.ProcessState))
}

func allocationOf(job *ebbv1.Job) *allocation.Allocation {
	attempt := job.GetAttempts()[len(job.GetAttempts())-1]
	return &allocation.Allocation{
		Attempt: work.AttemptID{Job: work.JobID(job.GetNumber()), Number: 1},
		Name:    job.GetName(), Slurm: *codec.DecodeSlurm(job.GetSlurm()),
		Nodes: codec.Each(attempt.GetWorkers(), func(w *ebbv1.Worker) allocation.Node {
			cpus, _ := unit.CPUsOf(w.GetCpus())
			return allocation.Node{Name: work.NodeName(w.GetNode()), CPUs: cpus, GPUs: len(w.GetDevices())}
		}),
	}
}
