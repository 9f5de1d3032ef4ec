package cli

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/session"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
)

func execCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "exec ID [flags] -- COMMAND...",
		Short: "Run a command inside a running job",
		Long: `Run a command inside a running job, and exit with the command's exit code. The command gets the job's
user, limits, GPUs, directory and variables. It is killed when the job ends, or when ebb exec exits.`,
		Example: "  ebb exec 17 -- nvidia-smi\n  ebb exec 17 --worker 3 --pty",
		Args:    takes(1, math.MaxInt, "a job's id, and the command to run after --"),
	}
	request, pty := &ebbv1.SessionRequest{}, false
	command.Flags().Var(value(&request.Worker, "N", "0", whole[uint32](0, math.MaxInt32)), "worker",
		"the worker to run it in, counted from 0")
	command.Flags().BoolVar(&pty, "pty", false, "run in a terminal; with no command, start your login shell")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) (err error) {
		request.JobId, request.Command = args[0], args[1:]
		if len(args) == 1 {
			if !pty {
				return errNoCommand
			}
			request.Command = loginShell
		}
		code, err := session.Exec(ctx, r, request, pty)
		switch {
		case errors.Is(err, tty.ErrDetached):
			return exitCode(exitInterrupted)
		case code != 0:
			return exitCode(code)
		}
		return err
	})
}
