// Package command holds the code that the Slurm commands share for connecting to the cluster, reporting errors and
// exiting.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// Version is the release of Slurm whose commands these follow. Programs parse it out of --version.
const Version = "slurm 22.05.8"

// A Func is one of the commands. It is given the words after its name.
type Func func(ctx context.Context, args []string) error

// An Exit ends a command with a code, and nothing more said.
type Exit int

func (e Exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

// ExitCodeOf returns how a process ended, as a shell would give it.
func ExitCodeOf(state *os.ProcessState) int {
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Run runs a command, and returns its exit code. An error is printed in Slurm's form, and gives 1.
func Run(ctx context.Context, name string, run Func, args []string) int {
	err := run(ctx, args)
	if code, ok := errors.AsType[Exit](err); ok || err == nil {
		return int(code)
	}
	Complain(name, err)
	return 1
}

// Complain prints an error in Slurm's form.
func Complain(name string, err error) {
	fmt.Fprintf(os.Stderr, "%s: error: %s\n", name, show.Lines(codec.ErrorText(err)))
}

// OnCluster connects to the cluster, and calls a function that talks to it. Inside a Slurm job, that is the job's
// cluster. Elsewhere it is the one that ebb's own commands would find.
func OnCluster(talk func(ebbv1.EbbServiceClient) error) error {
	var target client.Target
	if job, err := allocation.Current(); err != nil {
		return err
	} else if job != nil {
		target = client.OfJob(job)
	}
	return target.Use(func(api ebbv1.EbbServiceClient, _ client.Target) error { return talk(api) })
}
