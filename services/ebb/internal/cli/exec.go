package cli

import (
	"context"
	"errors"
	"math"
	"os"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
)

func execCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "exec ID [flags] -- COMMAND...",
		Short: "Run a command inside a running job",
		Long: `Run a command inside a running job, with its user, limits, GPUs, directory and variables, and exit
with the command's exit code. The command is killed when the job ends, or when this program does.`,
		Example: "  ebb exec 17 -- nvidia-smi\n  ebb exec 17 --worker 3 --pty",
		Args:    takes(1, math.MaxInt, "a job's id, and the command to run after --"),
	}
	request, pty := &ebbv1.SessionRequest{}, false
	command.Flags().Var(value(&request.Worker, "N", "0", whole[uint32](0, math.MaxInt32)), "worker",
		"the worker to run it in, counted from 0")
	command.Flags().BoolVar(&pty, "pty", false, "run in a terminal, by default your login shell")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) (err error) {
		request.JobId, request.Command = args[0], args[1:]
		if len(args) == 1 {
			if !pty {
				return errNoCommand
			}
			request.Command = loginShell
		}
		s := &session{request: request, opened: func(int64) {}}
		var code int
		run := func(ctx context.Context) (err error) {
			code, err = s.run(ctx, r)
			return err
		}
		if pty {
			if request.Terminal, err = tty.Size(); err != nil {
				return err
			}
			terminal := tty.New()
			request.TerminalType, s.input = os.Getenv("TERM"), terminal.Frames
			err = inTerminal(ctx, terminal, run)
		} else {
			s.input = standardInput()
			err = run(ctx)
		}
		switch {
		case errors.Is(err, tty.ErrDetached):
			return exitCode(exitInterrupted)
		case code != 0:
			return exitCode(code)
		}
		return err
	})
}

func standardInput() <-chan *ebbv1.SessionFrame {
	frames := make(chan *ebbv1.SessionFrame)
	go func() {
		for err := error(nil); err == nil; {
			data, n := make([]byte, link.MaxData), 0
			n, err = os.Stdin.Read(data)
			if n > 0 {
				frames <- link.Input(data[:n])
			}
		}
		frames <- &ebbv1.SessionFrame{Kind: &ebbv1.SessionFrame_EndOfInput{EndOfInput: true}}
	}()
	return frames
}
