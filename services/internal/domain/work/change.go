package work

import (
	"cmp"
	"slices"
)

// A Field is a part of a request that can be changed later. Fields are named as in the API.
type Field string

// The fields.
const (
	FieldName         Field = "name"
	FieldPriority     Field = "priority"
	FieldTimeLimit    Field = "time_limit"
	FieldEstimate     Field = "estimate"
	FieldArrayLimit   Field = "array_limit"
	FieldDependencies Field = "dependencies"
	FieldBudget       Field = "budget"
	FieldClass        Field = "class"
	FieldTotalGPUs    Field = "gpus"
	FieldWorkerGPUs   Field = "gpus_per_worker"
	FieldWorkers      Field = "workers"
	FieldMinWorkers   Field = "min_workers"
	FieldCPUs         Field = "cpus"
	FieldMemory       Field = "memory_bytes"
	FieldMinRuntime   Field = "min_runtime"
	FieldGuarantee    Field = "guarantee"
)

// A Change gives some fields of a job the values that they have in a request.
type Change struct {
	Fields []Field
	To     Request
}

// Has reports whether it changes any of some fields.
func (c Change) Has(fields ...Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return slices.Contains(c.Fields, f) })
}

// Reshapes reports whether it changes what only a job that waits may change of its contract.
func (c Change) Reshapes() bool {
	return c.Resizes() || c.Has(FieldBudget, FieldClass, FieldMinRuntime, FieldGuarantee)
}

// Resizes reports whether it changes the number of workers, or what each takes.
func (c Change) Resizes() bool {
	return c.Has(FieldTotalGPUs, FieldWorkerGPUs, FieldWorkers, FieldMinWorkers, FieldCPUs, FieldMemory)
}

// Amended returns the contract with all that can be changed taken from another.
func (s Spec) Amended(to Spec) Spec {
	constraints := s.Constraints
	if s.Workspace != nil { // it asks for no GPU model while it has no GPUs
		constraints.Models, constraints.ShortModels = to.Models, to.ShortModels
	}
	to.Constraints = constraints
	s.Shape, s.Name, s.Priority, s.TimeLimit, s.Estimate = to.Shape, to.Name, to.Priority, to.TimeLimit, to.Estimate
	s.Notice = cmp.Or(to.Notice, s.Notice) // the updates in a first release's log have none
	return s
}

// Outline returns whose the job is and how large, which takes few bytes whatever was asked for.
func (s Spec) Outline() Spec {
	s.Constraints = Constraints{}
	return Spec{Shape: s.Shape, User: s.User, Workspace: s.Workspace}
}
