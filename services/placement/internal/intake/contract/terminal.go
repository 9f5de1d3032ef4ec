package contract

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// interact settles a job that runs in a terminal. Somebody is waiting for it, so it is made a debug
// job if it is small enough and has asked for no particular minimum runtime.
func interact(debug config.DebugRules, r work.Request, spec *work.Spec) error {
	spec.Terminal = r.Terminal
	if !r.Terminal.Exists() {
		return nil
	}
	switch {
	case spec.Workers > 1 || spec.Elastic():
		return refusal.Invalid.Errorf(
			"a job with a terminal has one worker; for a shell inside a gang, use ebb exec --pty")
	case r.Array != work.Array{}:
		return refusal.Invalid.Errorf(
			"an array has no terminal; for a shell inside one of its jobs, use ebb exec --pty")
	case r.Output != "":
		return refusal.Invalid.Errorf(
			"a job with a terminal cannot have an output file; to save its output, run script or tee inside the job")
	}
	if spec.Class == work.Budgeted && r.MinRuntime == nil && spec.GPUs() <= debug.MaxGPUs && debug.MaxRuntime > 0 {
		spec.Protection = min(spec.Protection, debug.MaxRuntime)
	}
	return nil
}
