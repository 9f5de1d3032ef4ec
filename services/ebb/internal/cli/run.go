package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// loginShell is chosen where it runs. An image has no SHELL, and may have no bash.
var loginShell = []string{"/bin/sh", "-c", `exec "${SHELL:-$(command -v bash || echo sh)}" -l`}

var errNoCommand = refusal.Invalid.Errorf("expected the command to run, after --, or --pty for a shell")

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] {-- COMMAND... | SCRIPT [ARG...] | -f FILE | --pty}",
		Short: "Run a job and show its output, or get a shell on a GPU",
		Long: `Submit a job, show its output, and exit with its exit code. While the job waits, the command prints why.
Ctrl-C cancels the job and waits for it to stop. A second Ctrl-C exits without waiting.

With --pty the job runs in a terminal, which survives a lost connection. ` + tty.DetachKeys + ` detaches.`,
		Example: "  ebb run --gpus 2 -- python train.py\n  ebb run --pty\n  ebb run --pty --image ubuntu:24.04 --time 2h",
	}
	submission, pty := addSubmission(command), false
	command.Args = cobra.ArbitraryArgs // a shell needs none
	command.Flags().BoolVar(&pty, "pty", false,
		"run in a terminal; with no command, start your login shell; implies --no-requeue")

	return onCluster(command, func(ctx context.Context, r *remote, args []string) (err error) {
		switch {
		case pty:
			err = submission.gatherForTerminal(args)
		case len(args) == 0 && submission.file == "":
			err = errNoCommand
		default:
			err = submission.gather(args)
		}
		if err != nil {
			return err
		}
		if submission.request.GetArray() != "" {
			return refusal.Invalid.Errorf("run follows one job; submit an array with ebb submit")
		}
		// Ctrl-C must not come between a job and its id.
		lasting := context.WithoutCancel(ctx)
		job, err := submission.send(lasting, r)
		if err != nil {
			return err
		}
		f := &follower{remote: r, id: job.GetId()}
		if pty {
			return f.interact(ctx, func() error { return f.cancel(lasting) })
		}
		defer context.AfterFunc(ctx, func() { report(f.cancel(lasting)) })()
		return f.stream(lasting)
	})
}

// gatherForTerminal is gather for a job that runs in this terminal.
func (s *submission) gatherForTerminal(args []string) (err error) {
	request := s.request
	if request.Terminal, err = tty.Size(); err != nil {
		return err
	}
	s.passTerminalType()
	request.Command = loginShell // unless a source has another
	output := request.GetOutput()
	if err := s.gather(args); err != nil {
		return err
	}
	if slices.Equal(request.GetCommand(), loginShell) {
		request.Name = cmp.Or(request.GetName(), "shell") // or lists would show how that is chosen
	}
	// The output file of a job file or a script is meant for when it runs unattended.
	request.Output = output
	request.NoRequeue = request.GetNoRequeue() || !s.flags.Changed("no-requeue")
	return nil
}

func (s *submission) passTerminalType() {
	if os.Getenv("TERM") != "" {
		s.env = append([]string{"TERM"}, s.env...)
	}
}

// stream shows a job's output and progress until it has ended.
func (f *follower) stream(ctx context.Context) error {
	// The news that it runs comes before its output.
	if _, err := f.until(ctx, func(job *ebbv1.Job) bool { return f.running > 0 || hasEnded(job) }); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		printer := outputPrinter{remote: f.remote, current: outputSource{attempt: 1}, ends: map[outputSource]int64{}}
		return outlast(ctx, func() {}, func() error {
			stream, err := f.ReadOutput(ctx, &ebbv1.ReadOutputRequest{Id: f.id, Follow: true})
			return receive(stream, err, printer.print)
		})
	})
	var job *ebbv1.Job
	group.Go(func() (err error) {
		job, err = f.until(ctx, hasEnded)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return exitAs(job)
}

func (f *follower) cancel(ctx context.Context) error {
	fmt.Fprintf(os.Stderr, "ebb: cancelling job %s; press Ctrl-C again to exit without waiting\n", f.id)
	return outlast(ctx, func() {}, func() error {
		_, err := f.CancelJob(ctx, &ebbv1.CancelJobRequest{Id: f.id})
		return err
	})
}

func exitAs(job *ebbv1.Job) error {
	if job.GetState() == ebbv1.State_STATE_SUCCEEDED {
		return nil
	}
	fmt.Fprintln(os.Stderr, "ebb:", show.Status(job))
	return exitCode(max(exitFailure, job.GetExitCode()))
}
