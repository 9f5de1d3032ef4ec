package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// commandOf returns what a worker runs. A script goes in the scratch directory, which is its user's
// alone and is also in its container. That may be mounted noexec, so the interpreter is named.
func commandOf(order *ebbv1.WorkerOrder, l login) ([]string, error) {
	command, script := order.GetCommand(), work.Script(order.GetScript().GetText())
	if script == "" || len(command) == 0 {
		return command, nil
	}
	path := filepath.Join(l.scratch, ".ebb-script")
	if err := writeScript(path, script, l.user); err != nil {
		return nil, fmt.Errorf("write its script: %w", err)
	}
	return slices.Concat(script.Interpreter(), []string{path}, command[1:]), nil
}

// writeScript follows no link, since the directory is already the user's.
func writeScript(path string, script work.Script, user *account.Account) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700) //nolint:gosec // a script may run itself
	if err != nil {
		return err
	}
	_, err = file.WriteString(string(script))
	if err == nil && user != nil {
		err = file.Chown(user.UID, user.GID)
	}
	return errors.Join(err, file.Close())
}
