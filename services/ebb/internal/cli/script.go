package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/submit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
)

// readScript makes a script travel with the job, and reads its directives. Any other program is left to the node.
func (s *submission) readScript(path string) error {
	text, isScript, err := scriptAt(path)
	if err != nil || !isScript {
		return err
	}
	if err := submit.CheckScript(text); err != nil {
		return err
	}
	ownNotes, ownErr := s.readOwnDirectives(text)
	directives, notes, err := sbatch.Directives(text)
	foreign, foreignErr := sbatch.Foreign(text, directives)
	if err := cmp.Or(ownErr, err, foreignErr); err != nil {
		return err
	}
	s.request.Script = &ebbv1.Script{Text: text}
	if len(directives)+len(notes) > 0 {
		more, err := s.takeSlurmDirectives(text, directives)
		if err != nil {
			return err
		}
		notes = append(notes, more...)
	}
	submit.PrintNotes(path, slices.Concat(ownNotes, notes, foreign))
	return nil
}

// scriptAt takes a file for a script by its first bytes, or by its name.
func scriptAt(path string) (text string, isScript bool, _ error) {
	named := slices.Contains([]string{".sh", ".bash", ".sbatch", ".slurm"}, filepath.Ext(path))
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		if _, err := exec.LookPath(path); named && err != nil {
			return "", false, errors.New(
				"there is no such script here; to run one that is on the node, put -- before it")
		}
		return "", false, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	text, err = submit.ReadScript(file)
	hasDirectives := strings.HasPrefix(text, "#SBATCH") ||
		(strings.Contains(text, "\n#SBATCH") && !strings.ContainsRune(text, 0))
	return text, named || hasDirectives || strings.HasPrefix(text, "#!"), err
}

// ReadScriptFlags is a submit.FlagReader, with which sbatch reads #EBB lines.
func ReadScriptFlags(script string, overruled []string) (submit.Flags, []sbatch.Note, error) {
	s := addSubmission(&cobra.Command{})
	for _, flag := range overruled {
		s.settled[flag] = true
	}
	notes, err := s.readOwnDirectives(script)
	return submit.Flags{Request: s.request, Given: s.settled}, notes, err
}

// readOwnDirectives reads the #EBB lines, which hold the job's flags.
func (s *submission) readOwnDirectives(text string) ([]sbatch.Note, error) {
	lines, notes, err := sbatch.Lines(text, "#EBB")
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		if err := s.flags.ParseAll(line.Words, s.setNamingFlag); err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Number, err)
		} else if s.flags.NArg() > 0 && len(line.Words) > 0 {
			return nil, fmt.Errorf("line %d: expected only flags after #EBB; quote a value that has spaces",
				line.Number)
		}
	}
	return notes, s.settle()
}

// launcher matches a line that starts tasks on the job's other nodes.
var launcher = lazy.Regexp(`(?m)^[^#\n]*\b(?:srun|mpirun|mpiexec)\b`)

// takeSlurmDirectives makes the job a Slurm job, and fills in what Ebb's own flags have left open.
func (s *submission) takeSlurmDirectives(text string, written []sbatch.Directive) ([]sbatch.Note, error) {
	directives := slices.Concat(written, sbatch.FromEnvironment(os.Environ(), "SBATCH_"))
	for i := range directives {
		directives[i].Source = sbatch.Script // so that Ebb's flags win over the variables too
	}
	request, notes, err := submit.ScriptRequest(text, s.request.GetCommand(), directives,
		submit.Flags{Request: s.request, Given: s.settled})
	if err != nil {
		return nil, err
	}
	proto.Reset(s.request)
	proto.Merge(s.request, request)
	for _, d := range directives {
		switch d.Name {
		case "test-only":
			return nil, fmt.Errorf("line %d: --test-only is for sbatch; remove it, and use ebb submit --dry-run", d.Line)
		case "wait":
			notes = append(notes, sbatch.Note{Line: d.Line, Text: "--wait is for sbatch; use ebb run, or ebb wait"})
		}
	}
	return notes, nil
}

// noteSingleRun warns of a script that was perhaps written to run on each of a job's workers.
func noteSingleRun(request *ebbv1.SubmitJobRequest, job *ebbv1.Job) {
	if job.GetSlurm() != nil && job.GetWorkers() > 1 && !launcher().MatchString(request.GetScript().GetText()) {
		fmt.Fprintf(os.Stderr, "ebb: a script with #SBATCH lines runs once, on the first of its %d nodes; "+
			"put srun before a command to run it on all of them\n", job.GetWorkers())
	}
}

func (s *submission) setNamingFlag(flag *pflag.Flag, text string) error {
	if err := s.set(flag, text); err != nil {
		return fmt.Errorf("--%s is %.80q, %w", flag.Name, text, err)
	}
	return nil
}
