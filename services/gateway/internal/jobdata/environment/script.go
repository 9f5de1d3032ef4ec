package environment

import (
	"maps"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A script is kept and erased with its job's variables, under a name that Check allows none of them.
const (
	plainScript = "#!"
	slurmScript = "#!slurm"
)

// With returns the variables with a script among them.
func (v Variables) With(script *ebbv1.Script) (Variables, error) {
	if err := work.Script(script.GetText()).Check(); err != nil {
		return nil, refusal.Invalid.Errorf("script %v", err)
	}
	name := plainScript
	if script.GetSlurm() {
		name = slurmScript
	}
	all := Variables{name: script.GetText()}
	maps.Copy(all, v)
	return all, nil
}

// Split undoes With. The script is nil if there is none.
func (v Variables) Split() (Variables, *ebbv1.Script) {
	for _, name := range []string{plainScript, slurmScript} {
		if text, kept := v[name]; kept {
			rest := maps.Clone(v)
			delete(rest, name)
			return rest, &ebbv1.Script{Text: text, Slurm: name == slurmScript}
		}
	}
	return v, nil
}
