package container

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
)

// emptyDir is mounted over each hidden directory.
func (c Container) emptyDir() string { return filepath.Join(c.Runtime.Dir, "empty") }

// prepareMasks refuses a working directory through which the job would reach hidden files in spite of maskArgs.
func (c Container) prepareMasks(dir string) error {
	if len(c.Hidden) == 0 {
		return nil
	}
	if (sandbox.Paths{"/proc"}).Cover(dir) {
		return errors.New("its working directory is in /proc, which cannot be mounted; name another with --chdir")
	}
	if err := c.Hidden.CheckWorkingDir(dir); err != nil {
		return err
	}
	return os.Mkdir(c.emptyDir(), 0o111)
}

// maskArgs covers the hidden paths in the working directory. The directories in between are mounted on themselves,
// so that the job cannot rename them and move a hidden path to where the next job could read it.
func (c Container) maskArgs(dir string) (args []string) {
	hidden := c.Hidden.Under(dir)
	for _, ancestor := range hidden.Ancestors() {
		if strings.HasPrefix(ancestor, dir+"/") {
			args = append(args, bindArg(ancestor, ancestor))
		}
	}
	for _, path := range hidden {
		mask := os.DevNull
		if sandbox.IsDir(path) {
			mask = c.emptyDir()
		}
		args = append(args, bindArg(mask, path, "readonly"))
	}
	return args
}
