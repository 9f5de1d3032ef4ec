package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
)

// trialVariable tells Enter to enter a sandbox and exit, instead of running a worker's command.
const trialVariable = "EBB_SANDBOX_TRIAL"

// TrySandbox finds out whether a sandbox works on this machine, by having a child process enter it.
func TrySandbox(box sandbox.Sandbox) error {
	encoded, err := json.Marshal(box)
	if err != nil {
		return err
	}
	child, err := process.Self(EnterCommand)
	if err != nil {
		return err
	}
	child.Env, child.SysProcAttr = []string{trialVariable + "=" + string(encoded)}, &syscall.SysProcAttr{}
	box.Method.Prepare(child.SysProcAttr)
	switch failure, err := child.Output(); {
	case len(failure) > 0:
		return errors.New(strings.TrimSpace(string(failure)))
	case err != nil:
		return fmt.Errorf("%s: %w", box.Method, err)
	}
	return nil
}

func runTrial(encoded string) error {
	var box sandbox.Sandbox
	if err := json.Unmarshal([]byte(encoded), &box); err != nil {
		return err
	}
	if err := box.Enter(); err != nil {
		fmt.Println(err)
	}
	return nil
}
