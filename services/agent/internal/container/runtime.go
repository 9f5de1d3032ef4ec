// Package container runs a worker's command in a container image, by calling the Docker or Podman command line.
//
// That command runs with the agent's privileges, so a job must not be able to control it. The job's environment
// variables are passed in a file. Other text from the job is passed only as the value of an option, or after "--".
package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
)

// A Kind is an operator's choice of runtime.
type Kind string

// The choices.
const (
	None   Kind = "none"
	Auto   Kind = "auto" // the first of Podman and Docker that works
	Podman Kind = "podman"
	Docker Kind = "docker"
)

// ParseKind returns the choice of a name.
func ParseKind(text string) (Kind, error) {
	if !slices.Contains([]Kind{None, Auto, Podman, Docker}, Kind(text)) {
		return "", errors.New("expected docker, podman, none or auto")
	}
	return Kind(text), nil
}

// answerWithin bounds each call that neither pulls an image nor waits for a container.
const answerWithin = 30 * time.Second

// A Runtime is Docker or Podman, as found on this node.
type Runtime struct {
	Kind    Kind
	Path    string
	Version string
	// Nests is whether it can put a container in a cgroup that is not systemd's.
	Nests bool
	// Dir is where its client runs, which for a container is a directory of that one's own.
	Dir string
}

// Find returns the chosen runtime, once it has answered.
func Find(ctx context.Context, kind Kind) (Runtime, error) {
	if kind == Auto {
		r, podmanErr := Find(ctx, Podman)
		if podmanErr == nil {
			return r, nil
		}
		r, dockerErr := Find(ctx, Docker)
		if dockerErr != nil {
			return Runtime{}, fmt.Errorf("%w; %w", podmanErr, dockerErr)
		}
		return r, nil
	}
	path, err := exec.LookPath(string(kind))
	if err != nil {
		return Runtime{}, fmt.Errorf("%s is not on the PATH", kind)
	}
	r := Runtime{Kind: kind, Path: path}
	if kind == Podman {
		if os.Geteuid() != 0 {
			return Runtime{}, errors.New("podman needs an agent that runs as root")
		}
		r.Version, err = r.ask(ctx, "version", "--format={{.Client.Version}}")
		r.Nests = true
		return r, err
	}
	answer, err := r.ask(ctx, "info", "--format={{.ServerVersion}} {{.CgroupDriver}}")
	version, driver, _ := strings.Cut(answer, " ")
	if err == nil && driver == "" { // some versions of the client exit with 0 all the same
		err = errors.New("docker's engine does not answer")
	}
	r.Version, r.Nests = version, driver == "cgroupfs"
	return r, err
}

// Environment returns those of this process's variables that configure a client.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		family, _, _ := strings.Cut(name, "_")
		return !slices.Contains([]string{"DOCKER", "CONTAINERS", "REGISTRY", "XDG", "SSL"}, family) &&
			!slices.Contains([]string{"PATH", "HOME", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, name)
	})
}

func (r Runtime) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.Path, args...)
	command.Env, command.Dir, command.SysProcAttr = Environment(), r.Dir, process.Tethered()
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 2 * time.Second
	return command
}

// ask makes a quick call, and returns what it printed.
func (r Runtime) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return r.call(ctx, nil, args...)
}

func (r Runtime) call(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var complaints tail
	command := r.command(ctx, args...)
	command.Stdin, command.Stderr = input, &complaints
	answer, err := command.Output()
	if err != nil {
		return "", r.failure(complaints, err)
	}
	return string(bytes.TrimSpace(answer)), nil
}

// failure puts a failed call in the client's own words, if it had any.
func (r Runtime) failure(said tail, err error) error {
	lines := strings.Split(strings.TrimSpace(string(said)), "\n")
	last := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Error") }); i >= 0 {
		last = lines[i] // what follows is a hint at --help, or a summary
	}
	return fmt.Errorf("%s: %s", r.Kind, cmp.Or(strings.TrimPrefix(last, "Error: "), fmt.Sprint(err)))
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, data[max(0, len(data)-kept):]...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(data), nil
}
