package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
)

// A FlagReader reads a script's #EBB lines, and skips the flags that are overruled.
type FlagReader func(script string, overruled []string) (Flags, []sbatch.Note, error)

// Sbatch returns the sbatch command.
func Sbatch(readFlags FlagReader) command.Func {
	return func(ctx context.Context, args []string) error {
		settings, operands, err := sbatch.Options().Leading(args)
		if err != nil {
			fmt.Fprintf(os.Stderr, "sbatch: %v\nTry \"sbatch --help\" for more information\n", err)
			return exitSyntax
		}
		b := batch{directives: slices.Concat(sbatch.FromEnvironment(os.Environ(), "SBATCH_"), sbatch.Given(settings))}
		switch {
		case b.has("help") || b.has("usage"):
			_, err = fmt.Print(help())
		case b.has("version"):
			_, err = fmt.Println(command.Version)
		default:
			err = b.run(ctx, operands, readFlags)
		}
		if _, syntax := errors.AsType[sbatch.SyntaxError](err); syntax {
			command.Complain("sbatch", err)
			return exitSyntax
		}
		return err
	}
}

const exitSyntax = command.Exit(255)

// A batch is one run of sbatch.
type batch struct {
	directives []sbatch.Directive // the later wins
	request    *ebbv1.SubmitJobRequest
	notes      []sbatch.Note
}

func (b *batch) value(option string) (value string, given bool) {
	for _, d := range b.directives {
		if d.Name == option {
			value, given = d.Value, true
		}
	}
	return value, given
}

func (b *batch) has(option string) bool {
	_, given := b.value(option)
	return given
}

func (b *batch) run(ctx context.Context, operands []string, readFlags FlagReader) error {
	if err := b.read(operands, readFlags); err != nil {
		return err
	}
	b.request.DryRun = b.has("test-only")
	return command.OnCluster(func(api ebbv1.EbbServiceClient) error {
		job, err := b.submit(ctx, api)
		switch {
		case err != nil:
			return err
		case b.request.GetDryRun():
			fmt.Fprintln(os.Stderr, "sbatch:", prospect(job))
			return nil
		case b.has("quiet"):
		case b.has("parsable"):
			fmt.Println(job.GetId())
		default:
			fmt.Println("Submitted batch job", job.GetId())
		}
		if b.has("wait") {
			return wait(ctx, api, job)
		}
		return nil
	})
}

func (b *batch) read(operands []string, readFlags FlagReader) error {
	if len(operands) > 0 && operands[0] == ":" {
		return sbatch.ErrHeterogeneous
	}
	wrapped, wraps := b.value("wrap")
	script, words, err := scriptOf(operands, wrapped, wraps)
	if err != nil {
		return err
	}
	if err := CheckScript(script); err != nil {
		return fmt.Errorf("the batch script: %w", err)
	}
	header := script
	if wraps { // its command has no directives, whatever it looks like
		header = ""
	}
	own, ownNotes, ownErr := readFlags(header, sbatch.Overruled(b.directives))
	written, notes, err := sbatch.Directives(header)
	b.directives = slices.Concat(written, b.directives)
	foreign, foreignErr := sbatch.Foreign(header, b.directives)
	if err := cmp.Or(err, ownErr, foreignErr); err != nil {
		return err
	}
	b.request, b.notes, err = ScriptRequest(script, words, b.directives, own)
	b.notes = slices.Concat(b.notes, ownNotes, notes, foreign)
	return err
}

func (b *batch) submit(ctx context.Context, api ebbv1.EbbServiceClient) (job *ebbv1.Job, err error) {
	switch {
	case b.has("parsable") && outputsShareAPipe(): // the program that reads it would take a note for the job's id
		job, err = send(ctx, api, b.request)
	case b.has("quiet"):
		job, err = Send(ctx, api, "sbatch", b.request, nil)
	default:
		job, err = Send(ctx, api, "sbatch", b.request, b.notes)
	}
	if err != nil {
		return nil, submissionFailed{err}
	}
	return job, nil
}

// submissionFailed has Slurm's words, which programs look for.
type submissionFailed struct{ cause error }

func (e submissionFailed) Error() string {
	return "Batch job submission failed: " + codec.ErrorText(e.cause)
}

func outputsShareAPipe() bool {
	stdout, outErr := os.Stdout.Stat()
	stderr, errErr := os.Stderr.Stat()
	return outErr == nil && errErr == nil && stdout.Mode()&os.ModeNamedPipe != 0 && os.SameFile(stdout, stderr)
}
