package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/session"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/tty"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func attachCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "attach ID",
		Short: "Attach to the terminal of a workspace, or of a job started with ebb run --pty",
		Long: "Attach to the terminal of a job that was started with ebb run --pty. ID is a job id, " +
			"or the name of one\n" +
			"of your workspaces. Anyone who is already attached is disconnected. " +
			tty.DetachKeys + " detaches.",
		Example: "  ebb attach 17",
		Args:    oneJob,
	}
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.jobOrWorkspace(ctx, args[0])
		switch {
		case err != nil:
			return err
		case job.GetArray() != nil:
			return refusal.Unfit.Errorf(
				"%[1]s is an array, which has no terminal; try ebb exec %[1]s_INDEX --pty for a shell inside one of its jobs", job.GetId())
		case !job.GetInteractive():
			return refusal.Unfit.Errorf(
				"job %[1]s has no terminal; try ebb logs -f %[1]s, or ebb exec %[1]s --pty for a shell inside it",
				job.GetId())
		case hasEnded(job):
			return refusal.Unfit.Errorf("there is nothing to attach to: %s", show.Status(job))
		}
		return r.attach(ctx, job)
	})
}

func (r *remote) attach(ctx context.Context, job *ebbv1.Job) error {
	if _, err := tty.Size(); err != nil {
		return err
	}
	f := &follower{remote: r, id: job.GetId(), requeued: uint32(max(0, len(job.GetAttempts())-1))}
	f.running = f.requeued
	return f.interact(ctx, nil)
}

// interact attaches to each of the job's attempts in turn, until the job ends or the user leaves.
// Ctrl-C while there is none calls cancel, unless that is nil.
func (f *follower) interact(ctx context.Context, cancel func() error) error {
	for terminal, seenOut := tty.New(), uint32(0); ; {
		job, err := f.until(ctx, func(job *ebbv1.Job) bool {
			return hasEnded(job) || show.IsStoppedWorkspace(job) || runningAttempt(job).GetNumber() > seenOut
		})
		if ctx.Err() != nil && cancel != nil {
			err = cancel()
			if err == nil {
				job, err = f.until(context.WithoutCancel(ctx), hasEnded)
			}
		}
		switch {
		case err != nil:
			return err
		case hasEnded(job):
			return exitAs(job)
		case show.IsStoppedWorkspace(job):
			f.say(fmt.Sprintf("workspace %[1]s is stopped; ebb workspace resume %[1]s starts it again", job.GetName()))
			return nil
		}
		seenOut = runningAttempt(job).GetNumber()
		f.say(tty.DetachKeys + " detaches")
		err = session.InTerminal(ctx, terminal, func(ctx context.Context) error {
			return f.stayAttached(ctx, terminal, seenOut)
		})
		switch {
		case errors.Is(err, tty.ErrDetached):
			f.say(fmt.Sprintf(
				"detached; job %[1]s is still running. Use ebb attach %[1]s to return, or ebb cancel %[1]s to end it",
				f.id))
			return nil
		case err != nil && status.Code(err) != codes.FailedPrecondition: // which says that the attempt is over
			return err
		}
	}
}

// stayAttached connects to an attempt's terminal, and again whenever the connection is lost.
func (f *follower) stayAttached(ctx context.Context, terminal *tty.Terminal, attempt uint32) error {
	s := &session.Session{Request: &ebbv1.SessionRequest{JobId: f.id, Attempt: attempt}, Input: terminal.Frames}
	delays := client.NewBackoff()
	var lost bool
	s.Opened = func(offset int64) {
		switch missed := offset - s.Offset; {
		case s.Request.Offset != nil && missed > 0:
			interject(fmt.Sprintf("connected again; %d bytes of output were missed", missed))
		case lost:
			interject("connected again")
		}
		s.Request.Offset, lost = &offset, false
		delays.Reset()
	}
	s.ClosesIn = func(left time.Duration) {
		now := time.Now()
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		job, _ := f.GetJob(ctx, &ebbv1.GetJobRequest{Id: f.id}) // the warning matters more than its reason
		f.stopping = attempt
		interject("\a" + show.TerminalCloses(f.id, job.GetReason(), left, now))
	}
	for ; ; client.Sleep(ctx, delays.NextBackOff()) {
		s.Request.Terminal, _ = tty.Size() // without one, the size stays as it is
		if _, err := s.Run(ctx, f.remote); status.Code(err) != codes.Unavailable {
			return err
		}
		if s.Request.Offset != nil {
			s.Request.Offset = new(s.Offset)
		}
		if !lost {
			lost = true
			interject("the connection is lost; trying again. " + tty.DetachKeys + " gives up")
		}
	}
}

// interject writes a line of Ebb's own in a raw terminal.
func interject(news string) { fmt.Fprintf(os.Stderr, "\r\n[ebb: %s]\r\n", news) }
