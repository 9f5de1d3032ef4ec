package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/input/textfile"
)

// readScript makes a script travel with the job, and reads its directives. Any other program is left to the node.
func (s *submission) readScript(path string) error {
	text, isScript, err := scriptAt(path)
	if err != nil || !isScript {
		return err
	}
	// The interpreter would take a carriage return for part of a word.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if first, _, _ := strings.Cut(text, "\n"); strings.Contains(first, "\r") {
		return errors.New("its lines end in a carriage return alone; save it with Unix line endings")
	}
	if err := work.Script(text).Check(); err != nil {
		return err
	}
	notes, err := s.readOwnDirectives(text)
	if err != nil {
		return err
	}
	job, err := sbatch.Read(text, s.flags.Changed)
	if err != nil {
		return err
	}
	s.request.Script = &ebbv1.Script{Text: text, Slurm: job != nil}
	if job != nil {
		notes = append(notes, job.Notes...)
		s.takeSlurmRequest(job.Request, filepath.Base(path))
		err = s.takeSlurmVariables(job)
	}
	slices.SortStableFunc(notes, func(a, b sbatch.Note) int { return a.Line - b.Line })
	for _, note := range notes {
		fmt.Fprintf(os.Stderr, "%s: line %d: %s\n", path, note.Line, note.Text)
	}
	return err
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
	text, err = textfile.Read(file, maxTextBytes)
	hasDirectives := strings.HasPrefix(text, "#SBATCH") ||
		(strings.Contains(text, "\n#SBATCH") && !strings.ContainsRune(text, 0))
	return text, named || hasDirectives || strings.HasPrefix(text, "#!"), err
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

// takeSlurmRequest fills in what Ebb's own flags have left open, and then Slurm's defaults.
func (s *submission) takeSlurmRequest(asked *ebbv1.SubmitJobRequest, scriptName string) {
	asked.Name = cmp.Or(asked.GetName(), scriptName)
	if cmp.Or(s.request.GetArray(), asked.GetArray()) != "" {
		asked.Output = cmp.Or(asked.GetOutput(), "slurm-%A_%a.out")
	}
	asked.Output = cmp.Or(asked.GetOutput(), "slurm-%j.out")
	// Other fields have their flag's name, or are set whenever it is given.
	flagOf := map[protoreflect.Name]string{"min_workers": "workers", "gpu_models": "gpu-model"}
	asked.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		flag := cmp.Or(flagOf[field.Name()], strings.ReplaceAll(string(field.Name()), "_", "-"))
		if s.settled[flag] || s.request.ProtoReflect().Has(field) {
			asked.ProtoReflect().Clear(field)
		}
		return true
	})
	proto.Merge(s.request, asked)
}

// takeSlurmVariables adds those that are known before the job has a node.
func (s *submission) takeSlurmVariables(job *sbatch.Job) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	env := map[string]string{"SLURM_JOB_NAME": s.request.GetName(), "SLURM_SUBMIT_DIR": dir}
	if job.CPUsPerTask > 0 && !s.settled["cpus"] {
		env["SLURM_CPUS_PER_TASK"] = strconv.Itoa(job.CPUsPerTask)
	}
	s.addVariables(env)
	named, err := variables(job.Export)
	if err != nil {
		return errors.New(strings.Replace(err.Error(), "--env", "--export", 1))
	}
	s.addVariables(named)
	if job.ExportAll && s.request.GetImage() != "" {
		fmt.Fprintln(os.Stderr,
			"a job with an image does not get all of this shell's variables, which would hide the image's; name some with --env")
	} else if job.ExportAll {
		s.addVariables(sbatch.Exported(os.Environ()))
	}
	return nil
}

func (s *submission) setNamingFlag(flag *pflag.Flag, text string) error {
	if err := s.set(flag, text); err != nil {
		return fmt.Errorf("--%s is %.80q, %w", flag.Name, text, err)
	}
	return nil
}
