package cli

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/submit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// A submission is a job as it is asked for by a command line, a job file, a script's #EBB lines
// and its #SBATCH lines. They are read in that order, and each fills in what is still open.
type submission struct {
	request *ebbv1.SubmitJobRequest
	command *cobra.Command
	flags   *pflag.FlagSet  // those that describe the job
	settled map[string]bool // the flags that an earlier source has given
	file    string

	// Of the source that is being read.
	env, envFiles []string
}

// addSubmission gives a command the flags and arguments that describe a job. Flags after the job's
// command are that command's.
func addSubmission(command *cobra.Command) *submission {
	s := &submission{
		request: &ebbv1.SubmitJobRequest{Env: map[string]string{}}, command: command, settled: map[string]bool{},
	}
	job := &cobra.Command{}
	addJobFlags(job, s.request)
	s.flags = job.Flags()
	s.flags.StringArrayVarP(&s.env, "env", "e", nil,
		"pass your environment variable `NAME` to the job, or set NAME=VALUE; the value is not stored in the event log")
	s.flags.StringArrayVar(&s.envFiles, "env-file", nil, "give the job the variables in a `FILE` of NAME=VALUE lines")
	s.flags.SortFlags = command.Flags().SortFlags
	command.Flags().AddFlagSet(s.flags)
	command.Flags().StringVarP(&s.file, "file", "f", "",
		"read the job from a YAML `FILE` whose keys are these flags, or from - for standard input")
	command.Flags().SetInterspersed(false)
	command.Args = func(command *cobra.Command, args []string) error {
		if s.file != "" {
			return nil
		}
		return takes(1, math.MaxInt, "the command to run, after --; or a script, or -f FILE")(command, args)
	}
	return s
}

// send submits the job that has been gathered.
func (s *submission) send(ctx context.Context, r *remote) (job *ebbv1.Job, err error) {
	if s.request.WorkingDir, err = filepath.Abs(s.request.GetWorkingDir()); err != nil {
		return nil, err
	}
	job, err = submit.Send(ctx, r, "ebb", s.request, nil)
	noteSingleRun(s.request, job)
	return job, err
}

// gather reads each source of the job, which has a command or a script.
func (s *submission) gather(args []string) error {
	if slices.ContainsFunc(os.Args, func(arg string) bool { return !utf8.ValidString(arg) }) {
		return refusal.Invalid.Errorf("an argument is not UTF-8; put the command in a script")
	}
	if err := s.settle(); err != nil {
		return err
	}
	if s.file != "" {
		if err := s.readJobFile(); err != nil {
			return refusal.Invalid.Errorf("%s: %v", s.file, err)
		}
	}
	if len(args) > 0 {
		s.request.Command = args
	} else if len(s.request.GetCommand()) == 0 && s.file != "" {
		return refusal.Invalid.Errorf("%s has no command; give it one, or put one after --", s.file)
	}
	if s.command.Flags().NArg() > 0 && s.command.ArgsLenAtDash() != 0 {
		if err := s.readScript(args[0]); err != nil {
			return refusal.Invalid.Errorf("%s: %v", args[0], err)
		}
	}
	return nil
}

// set gives a flag a value, unless an earlier source has.
func (s *submission) set(flag *pflag.Flag, text string) error {
	if s.settled[flag.Name] {
		return nil
	}
	flag.Changed = true
	return flag.Value.Set(text)
}

// settle ends a source, so that no later one changes what it gave. Variables are settled one by one.
func (s *submission) settle() error {
	if err := checkFlagGroups(s.command); err != nil {
		return err
	}
	s.flags.VisitAll(func(flag *pflag.Flag) {
		s.settled[flag.Name] = flag.Changed && flag.Name != "env" && flag.Name != "env-file"
	})
	if s.settled["gpus"] || s.settled["gpus-per-worker"] {
		s.settled["gpus"], s.settled["gpus-per-worker"] = true, true
	}
	filed, err := readEnvFiles(s.envFiles)
	if err != nil {
		return err
	}
	env, err := variables(s.env)
	s.addVariables(env)
	s.addVariables(filed)
	s.env, s.envFiles = nil, nil
	return err
}

// addVariables adds those that the job does not have yet.
func (s *submission) addVariables(env map[string]string) {
	for name, value := range env {
		if _, has := s.request.GetEnv()[name]; !has {
			s.request.Env[name] = value
		}
	}
}
