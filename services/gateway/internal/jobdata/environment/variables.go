package environment

import (
	"maps"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A shell that has loaded a hundred or two of a site's modules has some 700 variables of 200 KiB.
const (
	maxVariables = 2000
	maxBytes     = 512 << 10 // of all names and values together
	maxOne       = 128 << 10 // Linux's limit on a name and its value
)

// Variables are a job's own, by name. No message ever quotes a value.
type Variables map[string]string

// Names returns them in order.
func (v Variables) Names() []string { return slices.Sorted(maps.Keys(v)) }

// Check refuses what a process could not be given, and what Ebb sets itself.
func (v Variables) Check() error {
	if len(v) > maxVariables {
		return refusal.Invalid.Errorf("env has %d variables, expected at most %d", len(v), maxVariables)
	}
	size := 0
	for _, name := range v.Names() {
		one := len(name) + len("=") + len(v[name]) + len("\x00")
		size += one
		switch {
		case !work.IsVariableName(name): // it may be a value in the wrong place
			return refusal.Invalid.Errorf(
				"env has an invalid variable name, expected up to 255 letters, digits and underscores, " +
					"and no digit first")
		case reserved(name):
			return refusal.Invalid.Errorf("env has %s, which Ebb sets itself", name)
		case one > maxOne:
			return refusal.Invalid.Errorf("%s has %d bytes, but Linux allows a variable %d; put its value in a file",
				name, one, maxOne)
		case strings.ContainsRune(v[name], 0):
			return refusal.Invalid.Errorf("the value of %s has a zero byte, which no variable can hold", name)
		}
	}
	if size > maxBytes {
		return refusal.Invalid.Errorf("env has %d bytes, expected at most %d; put large values in a file",
			size, maxBytes)
	}
	return nil
}

// reserved lets a job be told how to reach the cluster, so that it can submit others.
func reserved(name string) bool {
	switch name {
	case "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES":
		return true
	case "EBB_SERVER", "EBB_TOKEN", "EBB_TOKEN_FILE", "EBB_CA_FILE":
		return false
	}
	return strings.HasPrefix(name, "EBB_")
}
