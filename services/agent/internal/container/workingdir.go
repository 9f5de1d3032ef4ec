package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
)

// A workingDir is a directory that the job's user has entered. The runtime mounts as root, so
// without that proof a job could reach what lies below a directory that is closed to its user.
type workingDir struct {
	path string // with no symbolic link in it
	file fs.FileInfo
}

// stagingDir is outside the agent's directory, so that removing that directory cannot remove a user's files.
const stagingDir = "/run/ebb-mounts"

// StagingFor returns the Staging of a new container.
//
// Docker looks up the path of a mount only as it starts the command, which is too late to check the result. So it is
// given a path that no user can change. An agent that is not root cannot mount, and its jobs are its own user's.
func (r Runtime) StagingFor(name string) string {
	if r.Kind != Docker || os.Geteuid() != 0 {
		return ""
	}
	return filepath.Join(stagingDir, name)
}

// enter has a process of the user's go to a directory, and sees where it ends up.
func (c Container) enter(ctx context.Context, path string) (workingDir, error) {
	visitor := exec.CommandContext(ctx, "cat")
	visitor.Dir, visitor.Env, visitor.SysProcAttr = path, []string{}, &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		visitor.SysProcAttr.Credential = &c.User
	}
	stay, err := visitor.StdinPipe()
	if err != nil {
		return workingDir{}, err
	}
	if err := visitor.Start(); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err // it names the program, which is not at fault
		}
		return workingDir{}, fmt.Errorf("its working directory: enter %s: %w", path, err)
	}
	defer func() { _, _, _ = stay.Close(), visitor.Process.Kill(), visitor.Wait() }() // it has done its work

	var dir workingDir
	var pathErr, fileErr error
	dir.path, pathErr = os.Readlink(cwdOf(visitor.Process.Pid))
	dir.file, fileErr = os.Stat(cwdOf(visitor.Process.Pid))
	switch err := errors.Join(pathErr, fileErr); {
	case err != nil:
		return workingDir{}, fmt.Errorf("its working directory: %w", err)
	case dir.path == "/" || strings.ContainsFunc(dir.path, unicode.IsControl):
		return workingDir{}, fmt.Errorf(
			"its working directory is %q, which cannot be mounted in a container; name another with --chdir", dir.path)
	}
	if c.Staging != "" {
		if err := stage(cwdOf(visitor.Process.Pid), c.Staging); err != nil {
			return workingDir{}, fmt.Errorf("its working directory: %w", err)
		}
	}
	return dir, nil
}

func cwdOf(pid int) string { return fmt.Sprintf("/proc/%d/cwd", pid) }

// confirm checks that the path has not come to mean another directory, as it might during a pull.
// Podman can mount without running the command, so there the mount itself is checked.
func (c Container) confirm(ctx context.Context, dir workingDir) error {
	mounted := dir.path
	if c.Runtime.Kind == Podman {
		if _, err := c.Runtime.ask(ctx, "init", c.Name); err != nil {
			return err
		}
		state, err := c.inspect(ctx)
		if err != nil {
			return err
		}
		mounted = cwdOf(state.Pid)
	}
	if file, err := os.Stat(mounted); err != nil || !os.SameFile(file, dir.file) {
		return errors.Join(fmt.Errorf("its working directory, %s, was replaced while it was being launched", dir.path),
			err)
	}
	return nil
}
