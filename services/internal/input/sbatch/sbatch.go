// Package sbatch reads a script's #SBATCH lines as Slurm does, and says what they ask of Ebb.
// Each is honoured, gets a note, or is an error.
package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A Job is what a script asks for.
type Job struct {
	Request *ebbv1.SubmitJobRequest
	// ExportAll says that the submitter's variables come along.
	ExportAll bool
	// Export lists further ones, each NAME or NAME=VALUE.
	Export []string
	// CPUsPerTask is 0 if the script does not say.
	CPUsPerTask int
	Notes       []Note
}

// A reader has a job, and the directives that mean something only together.
type reader struct {
	Job
	size
	line int
	name string
}

// Read returns nil for a script with no #SBATCH line. given reports whether one of Ebb's own flags
// has been set, which can stand in for a directive that would otherwise be an error.
func Read(script string, given func(flag string) bool) (*Job, error) {
	lines, notes, err := Lines(script, "#SBATCH")
	if err != nil || len(lines)+len(notes) == 0 {
		return nil, err
	}
	directives, err := parse(lines)
	if err != nil {
		return nil, err
	}
	r := &reader{Job: Job{Request: &ebbv1.SubmitJobRequest{}, ExportAll: true, Notes: notes}}
	var problems []error
	for _, d := range directives {
		r.line, r.name = d.line, d.name
		if slices.ContainsFunc(d.replacedBy, given) {
			continue
		}
		if err := d.read(r, d.value); err != nil {
			problems = append(problems,
				fmt.Errorf("line %d: %.80s: %w", d.line, strings.TrimSuffix("--"+d.name+"="+d.value, "="), err))
		}
	}
	if err := cmp.Or(errors.Join(problems...), r.fill(r.Request)); err != nil {
		return nil, err
	}
	r.CPUsPerTask = r.cpusPerTask
	r.reviewBody(script)
	return &r.Job, nil
}

func (r *reader) ignore(why string) {
	r.Notes = append(r.Notes, Note{r.line, fmt.Sprintf("--%s is not honoured: %s", r.name, why)})
}

type directive struct {
	option
	line  int
	value string
}

// parse reads words as getopt_long does, except that a value must be on its option's line.
func parse(lines []Line) (directives []directive, _ error) {
	for _, line := range lines {
		for words := line.Words; len(words) > 0; {
			d, rest, err := next(words)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", line.Number, err)
			}
			d.line, words = line.Number, rest
			directives = append(directives, d)
		}
	}
	return directives, nil
}

func next(words []string) (d directive, rest []string, err error) {
	word, rest := words[0], words[1:]
	attached := false
	switch {
	case word == "hetjob" || word == "packjob":
		return d, nil, errors.New("a job's workers are all alike; submit each part as a job")
	case len(word) < 2 || word[0] != '-':
		return d, nil, fmt.Errorf(
			"%.40q is no option, expected one such as --time=1:00:00; quote a value that has spaces", word)
	case word[1] == '-':
		var name string
		name, d.value, attached = strings.Cut(word[2:], "=")
		d.option, err = byName(name)
	default:
		d.option, err = byLetter(word[1])
		d.value, attached = word[2:], len(word) > 2
		if attached && d.takes == nothing {
			return d, append([]string{"-" + d.value}, rest...), err
		}
	}
	switch {
	case err != nil:
		return d, nil, err
	case attached && d.takes == nothing:
		return d, nil, fmt.Errorf("--%s takes no value", d.name)
	case attached || d.takes != value:
		return d, rest, nil
	case len(rest) == 0:
		return d, nil, fmt.Errorf("--%s needs a value", d.name)
	}
	d.value = rest[0]
	return d, rest[1:], nil
}

var (
	slurmCommand = regexp.MustCompile(`(?:^|[\s;&|(\x60])(srun|scontrol)\s`)
	// unsetVariable matches what scripts commonly read, and Ebb does not give them.
	unsetVariable = regexp.MustCompile(
		`\$\{?(SLURM_(?:NTASKS\w*|NPROCS|PROCID|LOCALID|(?:JOB_)?NODELIST|JOB_GPUS|MEM_PER_\w+|TMPDIR|ARRAY_TASK_STEP))\b`)
)

// reviewBody notes the first use of each thing that only Slurm has.
func (r *reader) reviewBody(script string) {
	seen := map[string]bool{}
	for i, line := range strings.Split(script, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, match := range slices.Concat(slurmCommand.FindAllStringSubmatch(line, -1),
			unsetVariable.FindAllStringSubmatch(line, -1)) {
			name, why := match[1], " is not set; see SLURM_NNODES, SLURM_NODEID, SLURM_GPUS_ON_NODE and the EBB_ variables"
			switch name {
			case "srun":
				why = " is not part of Ebb, which runs the whole script once on each worker; remove it, and use torchrun for a process on each GPU"
			case "scontrol":
				why = " is not part of Ebb, which requeues an evicted job itself, and tells torchrun where the workers are"
			}
			if !seen[name] {
				r.Notes = append(r.Notes, Note{i + 1, name + why})
			}
			seen[name] = true
		}
	}
}
