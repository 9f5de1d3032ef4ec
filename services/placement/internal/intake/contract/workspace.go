package contract

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// makeWorkspace turns the contract of an interactive job into that of a workspace.
func makeWorkspace(s *cluster.State, r work.Request, spec *work.Spec) error {
	if _, err := config.ParseName(r.Name); err != nil {
		return refusal.Invalid.Errorf("the workspace's name is %.80q, %v", r.Name, err)
	}
	switch {
	case !r.Terminal.Exists() || r.WorkingDir == "" || r.Slurm != nil:
		return refusal.Invalid.Errorf("a workspace needs a terminal and a working directory, and is not a Slurm job")
	case r.NoRequeue || r.Retry.Times > 0:
		return refusal.Invalid.Errorf("a workspace can always be resumed, so it takes neither no_requeue nor retries")
	}
	for j := range s.Batches.Earlier(r.User, r.Name, s.LastJob+1) {
		if j.Workspace != nil {
			return refusal.Unfit.Errorf("you already have a workspace named %[1]s; open it with ebb workspace resume %[1]s",
				r.Name)
		}
	}
	spec.Workspace = &work.Workspace{GPUs: spec.GPUs(), Models: spec.Models, ShortModels: spec.ShortModels}
	return nil
}

// amendWorkspace keeps a workspace on one worker, and has it ask for its GPU model only while it asks for GPUs.
func amendWorkspace(j *cluster.Job, r *work.Request) error {
	if r.Name != j.Name || or(r.Workers, 1) > 1 {
		return refusal.Unfit.Errorf("job %d is a workspace, so it keeps its name and has one worker", j.ID)
	}
	r.Workers, r.Models, r.ShortModels = new(1), j.Workspace.Models, j.Workspace.ShortModels
	if or(cmp.Or(r.TotalGPUs, r.WorkerGPUs), unit.GPU) == 0 {
		r.Models, r.ShortModels = "", ""
	}
	return nil
}

// WithoutGPUs returns the update that lets a waiting workspace run in the pool without GPUs, and whether it can.
func WithoutGPUs(s *cluster.State, j *cluster.Job) (event.JobUpdated, bool) {
	change := work.Change{Fields: []work.Field{work.FieldTotalGPUs}, To: work.Request{TotalGPUs: new(unit.GPUs(0))}}
	spec, home, err := Amend(s, j, change)
	if pool := s.Pool(work.NoGPU); err != nil || pool == nil || pool.CouldHold(spec.Shape) == 0 {
		return event.JobUpdated{}, false
	}
	return event.JobUpdated{Job: j.ID, Actor: j.User, Spec: spec.Outline().Amended(spec), Home: home.Name}, true
}
