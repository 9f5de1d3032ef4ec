package salloc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/session"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/node"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/submit"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/link"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// Hold gets a job that has no script, keeps it while a function runs, and ends it with that function's exit code.
// Its remarks are those of the program of a name.
func Hold(
	ctx context.Context, api ebbv1.EbbServiceClient, program string, settings []getopt.Setting, words []string,
	use func(context.Context, *ebbv1.Job) error,
) error {
	h := &holder{api: api, program: program}
	settings, err := h.takeOwn(settings)
	if err != nil {
		return err
	}
	request, notes, err := submit.Request(settings, words)
	if err != nil {
		return err
	}
	if request.GetImage() != "" {
		return errors.New("a job with an image has no srun; use ebb run --image")
	}
	request.Slurm.Allocation, request.NoRequeue, request.WorkingDir = true, true, ""
	// Each srun brings the variables that it has at the time.
	maps.DeleteFunc(request.Env, func(name, _ string) bool { return !strings.HasPrefix(name, "SLURM_") })
	// Ctrl-C must not come between a job and its id.
	lasting := context.WithoutCancel(ctx)
	job, err := submit.Send(lasting, api, program, request, notes)
	if err != nil {
		return fmt.Errorf("Unable to allocate resources: %s", codec.ErrorText(err)) //nolint:staticcheck // Slurm's words
	}
	h.id = job.GetId()
	if job, err = h.awaitStart(ctx); err != nil {
		return errors.Join(err, h.cancel(lasting))
	}
	release := h.keep(lasting)
	// Whatever runs on this machine must be told what the job's own variables say.
	for name, value := range request.GetEnv() {
		err = cmp.Or(err, os.Setenv(name, value))
	}
	if err == nil {
		err = use(ctx, job)
	}
	code, exited := errors.AsType[command.Exit](err)
	if !exited && err != nil {
		code = 1
	}
	return cmp.Or(release(int(code)), err)
}

// A holder is the client's end of one job.
type holder struct {
	api         ebbv1.EbbServiceClient
	program, id string
	quiet       bool
	patience    time.Duration // 0 for ever
}

// takeOwn reads the settings that are not about the job, and returns the others.
func (h *holder) takeOwn(settings []getopt.Setting) (others []getopt.Setting, _ error) {
	for _, s := range settings {
		switch s.Name {
		case "quiet":
			h.quiet = true
		case "immediate":
			seconds, err := strconv.ParseUint(cmp.Or(s.Value, "1"), 10, 24)
			if err != nil {
				return nil, fmt.Errorf("--immediate is %.40q, expected a number of seconds", s.Value)
			}
			h.patience = time.Duration(max(1, seconds)) * time.Second
		default:
			others = append(others, s)
		}
	}
	return others, nil
}

func (h *holder) say(format string) {
	if !h.quiet {
		fmt.Fprintf(os.Stderr, h.program+": "+format+"\n", h.id)
	}
}

func (h *holder) awaitStart(ctx context.Context) (job *ebbv1.Job, _ error) {
	began, waited := time.Now(), false
	for delays := client.NewBackoff(); ; client.Sleep(ctx, delays.NextBackOff()) {
		err := client.Persist(ctx, func() (err error) {
			job, err = h.api.GetJob(ctx, &ebbv1.GetJobRequest{Id: h.id})
			return err
		})
		switch state := job.GetState(); {
		case ctx.Err() != nil:
			h.say("Job allocation %s has been revoked")
			return nil, command.Exit(1)
		case err != nil:
			return nil, err
		case state == ebbv1.State_STATE_RUNNING:
			if waited {
				h.say("job %s has been allocated resources")
			}
			return job, nil
		case job.GetEndTime() != nil:
			return nil, errors.New(show.Status(job))
		case state != ebbv1.State_STATE_QUEUED:
		case h.patience > 0 && time.Since(began) > h.patience:
			return nil, errors.New("Unable to allocate resources: Requested nodes are busy") //nolint:staticcheck // Slurm's words
		case !waited:
			waited = true
			h.say("job %s queued and waiting for resources")
		}
	}
}

// keep tells the job's first node that its user is still there. The function that it returns ends the job.
func (h *holder) keep(ctx context.Context) (release func(code int) error) {
	ctx, stop := context.WithCancel(ctx)
	input := make(chan *ebbv1.SessionFrame, 1)
	go func() {
		_ = client.Persist(ctx, func() error { // it fails once the job has ended
			s := &session.Session{Request: &ebbv1.SessionRequest{JobId: h.id, Command: node.KeepCommand()}, Input: input}
			_, err := s.Run(ctx, h.api)
			return err
		})
	}()
	return func(code int) error {
		defer stop()
		const patience = 30 * time.Second
		input <- link.Input(fmt.Appendln(nil, code))
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if _, err := h.api.WaitJob(waiting, &ebbv1.WaitJobRequest{Id: h.id}); err != nil {
			return h.cancel(ctx)
		}
		return nil
	}
}

func (h *holder) cancel(ctx context.Context) error {
	return client.Persist(ctx, func() error {
		_, err := h.api.CancelJob(ctx, &ebbv1.CancelJobRequest{Id: h.id})
		return err
	})
}
