package workerdir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
)

const (
	scratchName = "scratch"
	resultsName = "results"
)

// MakeScratch makes a directory for the worker to write in. A worker cannot reach the agent's directory, so it gets
// one under outside, which a link here remembers. The user is nil for the agent's own.
func (d Dir) MakeScratch(user *account.Account, outside string) (string, error) {
	// This stays the agent's, so that the user cannot put something else where Remove will look.
	shell, err := os.MkdirTemp(outside, "ebb-"+filepath.Base(string(d))+"-")
	if err != nil {
		return "", err
	}
	if err := os.Symlink(shell, d.file("outside")); err != nil {
		return "", errors.Join(err, os.Remove(shell))
	}
	scratch := filepath.Join(shell, scratchName)
	return scratch, errors.Join(MakePrivateDir(scratch, user), os.Chmod(shell, 0o711)) //nolint:gosec // to pass through
}

// ResultsBeside returns the results directory of the worker that has a scratch directory.
func ResultsBeside(scratch string) string { return filepath.Join(filepath.Dir(scratch), resultsName) }

// MakePrivateDir makes a directory that only one user can enter. The user is nil for the agent's own.
func MakePrivateDir(path string, user *account.Account) error {
	if err := os.Mkdir(path, 0o700); err != nil || user == nil {
		return err
	}
	return os.Chown(path, user.UID, user.GID)
}

// Remove removes the directory and the worker's scratch directory. Results are kept, if there are any.
func (d Dir) Remove() error {
	var err error
	if shell, absent := os.Readlink(d.file("outside")); absent == nil {
		scratch := filepath.Join(shell, scratchName)
		err = errors.Join(os.RemoveAll(scratch), os.RemoveAll(NoticeBeside(scratch).Dir()))
		// These fail if there are results.
		_ = os.Remove(ResultsBeside(scratch))
		_ = os.Remove(shell)
	}
	return errors.Join(err, os.RemoveAll(string(d)))
}
