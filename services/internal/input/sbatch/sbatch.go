// Package sbatch parses the options of a Slurm job from a command line, the environment and a script's #SBATCH lines,
// and translates them for Ebb. Each option is honoured, ignored with a note, or refused.
package sbatch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

// A Source is where an option was given. A later source wins over an earlier one.
type Source int

// The sources.
const (
	Script Source = iota
	Environment
	CommandLine
)

// A Directive is one use of an option.
type Directive struct {
	getopt.Setting
	Source Source
	Line   int // 0 outside a script
}

// Given returns the directives of a command line.
func Given(settings []getopt.Setting) (directives []Directive) {
	for _, s := range settings {
		directives = append(directives, Directive{Setting: s, Source: CommandLine})
	}
	return directives
}

// A Submitter is the process that submits a job.
type Submitter struct {
	Environ   []string
	Dir, Host string
	Now       time.Time
	// HasFlag reports whether one of Ebb's own flags was given. Those win over a script's directives. It may be nil.
	HasFlag func(flag string) bool
}

// A Job is what some directives ask for.
type Job struct {
	// Request has no command, and no defaults for its name and its output. Its variables are those that the options
	// name or imply.
	Request *ebbv1.SubmitJobRequest
	// ExportAll says that the variables which Exported returns come along too.
	ExportAll bool
	Notes     []Note
}

// A SyntaxError is a mistake for which Slurm's commands exit with 255.
type SyntaxError struct{ error }

// A reader has a job, and the directive that it is reading.
type reader struct {
	Job
	Submitter
	Directive
	job  *ebbv1.SlurmJob
	size *ebbv1.SlurmSize

	named                         map[string]string // the variables that were exported by name
	socketsPerNode, gpusPerSocket uint32
	useMinNodes                   bool
	mailAddress                   string
}

// Read works out a job from its directives, in any order of sources.
func Read(directives []Directive, by Submitter) (*Job, error) {
	r := &reader{Submitter: by, job: &ebbv1.SlurmJob{}, size: &ebbv1.SlurmSize{}, named: map[string]string{}}
	r.ExportAll = true
	if r.HasFlag == nil {
		r.HasFlag = func(string) bool { return false }
	}
	r.Request = &ebbv1.SubmitJobRequest{Slurm: r.job, SlurmSize: r.size, Env: SettingsOfUser(by.Environ)}
	var problems []error
	for _, d := range inForce(directives) {
		r.Directive = d
		if err := r.read(); err != nil {
			problems = append(problems, fmt.Errorf("%s%.80s: %w", linePrefix(d.Line), r.Setting, err))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if err := r.finishSize(); err != nil {
		return nil, err
	}
	r.finishVariables()
	return &r.Job, nil
}

func (r *reader) read() error {
	o, known := optionNamed[r.Name]
	if !known {
		return errors.New("it is no option of a job")
	}
	overruled := r.Source == Script && slices.ContainsFunc(slices.Concat(flagsFor[r.Name], standIns[r.Name]), r.HasFlag)
	if overruled && !slices.Contains(flagsFor[r.Name], "gpus") { // the type of GPU and the tasks still count
		return nil
	}
	if err := o.read(r, r.Value); err != nil {
		return err
	}
	if name := variableOf[r.Name]; name != "" && !overruled {
		r.Request.Env[name] = r.Value
	}
	return nil
}

// inForce drops the directives that a later one replaces, and orders the rest by source.
func inForce(directives []Directive) (kept []Directive) {
	bySource := func(a, b Directive) int { return int(a.Source - b.Source) }
	for _, d := range slices.SortedStableFunc(slices.Values(directives), bySource) {
		d.Name = fullName(d.Name)
		kept = slices.DeleteFunc(kept, func(earlier Directive) bool {
			return earlier.Name == d.Name || earlier.Source < d.Source && areRivals(earlier.Name, d.Name)
		})
		kept = append(kept, d)
	}
	return kept
}

// Overruled returns the flags of #EBB lines that must give way to some directives from outside the script.
func Overruled(directives []Directive) (flags []string) {
	for _, d := range directives {
		flags = append(flags, flagsFor[fullName(d.Name)]...)
	}
	return flags
}

// ignore notes that the current option has no effect.
func (r *reader) ignore(why string) { r.note("--%s is ignored: %s", r.Name, why) }

func (r *reader) note(format string, args ...any) {
	r.Notes = append(r.Notes, Note{r.Line, fmt.Sprintf(format, args...)})
}

func (r *reader) getenv(name string) (value string, set bool) { return lookUp(r.Environ, name) }

func lookUp(environ []string, name string) (value string, set bool) {
	for _, entry := range environ {
		if value, set = strings.CutPrefix(entry, name+"="); set {
			return value, true
		}
	}
	return "", false
}
