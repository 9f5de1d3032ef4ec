// Package submit builds the request that submits a Slurm job, for sbatch, salloc, srun and ebb submit. It also
// implements the sbatch command.
package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// Options returns the options that describe a job.
func Options() getopt.Options { return sbatch.JobOptions() }

// Request returns the request for a command, ready to send, and notes for the user. Of two settings of one option,
// the later wins. The job is named for its command unless they name it, and has no output file unless they give one.
func Request(settings []getopt.Setting, command []string) (*ebbv1.SubmitJobRequest, []sbatch.Note, error) {
	return build(sbatch.Given(settings), Flags{}, command)
}

// Flags are Ebb's own flags, as some source gave them. The zero Flags are none.
type Flags struct {
	Request *ebbv1.SubmitJobRequest
	Given   map[string]bool
}

// ScriptRequest is Request for a batch script, whose name is the command's first word. Ebb's own flags win over its
// directives.
func ScriptRequest(
	script string, command []string, directives []sbatch.Directive, own Flags,
) (*ebbv1.SubmitJobRequest, []sbatch.Note, error) {
	r, notes, err := build(directives, own, command)
	if err != nil {
		return nil, nil, err
	}
	r.Script = &ebbv1.Script{Text: script, Slurm: true}
	if r.GetArray() != "" {
		r.Output = cmp.Or(r.GetOutput(), "slurm-%A_%a.out")
	}
	r.Output = cmp.Or(r.GetOutput(), "slurm-%j.out")
	return r, notes, nil
}

func build(directives []sbatch.Directive, own Flags, command []string) (*ebbv1.SubmitJobRequest, []sbatch.Note, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, nil, fmt.Errorf("finding the current directory: %w", err)
	}
	host, _ := os.Hostname() // it is only for the job to show
	job, err := sbatch.Read(directives, sbatch.Submitter{
		Environ: os.Environ(), Dir: dir, Host: host, Now: time.Now(),
		HasFlag: func(flag string) bool { return own.Given[flag] },
	})
	if err != nil {
		return nil, nil, err
	}
	r := job.Request
	own.overlay(r)
	r.Command = command
	if len(command) > 0 {
		r.Name = cmp.Or(r.GetName(), filepath.Base(command[0]))
	}
	r.Env["SLURM_JOB_NAME"] = r.GetName()
	if r.WorkingDir, err = filepath.Abs(r.GetWorkingDir()); err != nil {
		return nil, nil, err
	}
	if job.ExportAll && r.GetImage() != "" {
		job.Notes = append(job.Notes, sbatch.Note{Text: "a job with an image does not get all of this shell's " +
			"variables, which would hide the image's; name some with --export or --env"})
	} else if job.ExportAll {
		all := sbatch.Exported(os.Environ())
		maps.Copy(all, r.GetEnv())
		r.Env = all
	}
	return r, job.Notes, nil
}

// overlay puts the flags into a request, in place of what it has for them. Variables are merged by name.
func (f Flags) overlay(r *ebbv1.SubmitJobRequest) {
	if f.Request == nil {
		return
	}
	f.Request.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !field.IsMap() {
			r.ProtoReflect().Clear(field)
		}
		return true
	})
	proto.Merge(r, f.Request)
}

// Send submits a job. It prints the request's notes and then the cluster's, each after the name of a program.
func Send(
	ctx context.Context, api ebbv1.EbbServiceClient, program string, r *ebbv1.SubmitJobRequest, notes []sbatch.Note,
) (*ebbv1.Job, error) {
	PrintNotes(program, notes)
	job, err := send(ctx, api, r)
	for _, note := range job.GetNotes() {
		fmt.Fprintf(os.Stderr, "%s: %s\n", program, show.Text(note))
	}
	return job, err
}

func send(ctx context.Context, api ebbv1.EbbServiceClient, r *ebbv1.SubmitJobRequest) (job *ebbv1.Job, err error) {
	// The id makes it safe to send the request again when the answer is lost.
	r.RequestId = rand.Text()
	err = client.Persist(ctx, func() (err error) {
		job, err = api.SubmitJob(ctx, r)
		return err
	})
	return job, err
}

// PrintNotes writes notes to standard error in the order of their lines, each after the name of a program or a file.
func PrintNotes(name string, notes []sbatch.Note) {
	byLine := func(a, b sbatch.Note) int { return a.Line - b.Line }
	for _, note := range slices.SortedStableFunc(slices.Values(notes), byLine) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, show.Text(note.String()))
	}
}
