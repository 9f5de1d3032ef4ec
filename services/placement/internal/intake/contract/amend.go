package contract

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/claims"
)

// Amend returns the contract that a job has after a change, and its home pool. Its error is a refusal.
func Amend(s *cluster.State, j *cluster.Job, c work.Change) (work.Spec, *cluster.Pool, error) {
	if j.Smaller.Workers > 0 && c.Resizes() {
		return work.Spec{}, nil, refusal.Unfit.Errorf(
			"the workers of job %s differ in size, so its size cannot change; submit it again", j.Place.Name(j.ID))
	}
	if j.Workload != nil && (c.Resizes() || c.Has(work.FieldBudget, work.FieldDependencies)) {
		return work.Spec{}, nil, refusal.Unfit.Errorf(
			"job %d represents %s, so its size, budget and dependencies cannot change", j.ID, j.Workload)
	}
	r := changed(requestFor(s, j), c)
	if j.Slurm != nil {
		if err := amendSlurm(s, j.Slurm, c, &r); err != nil {
			return work.Spec{}, nil, err
		}
	}
	if j.Workspace != nil {
		if err := amendWorkspace(j, &r); err != nil {
			return work.Spec{}, nil, err
		}
	}
	placed := j.Attempt != nil || j.Hold != nil
	if !placed && (c.Reshapes() || c.Has(work.FieldTimeLimit)) {
		spec, home, err := draw(s, r)
		return j.Amended(spec), home, err
	}
	if c.Reshapes() {
		return work.Spec{}, nil, refusal.Unfit.Errorf(
			"job %s has been given its GPUs, so only its name, priority, time limit and estimate can change",
			j.Place.Name(j.ID))
	}
	spec, err := j.Spec, cmp.Or(checkText(r), checkPriority(r.Priority))
	spec.Name, spec.Priority, spec.Estimate = r.Name, r.Priority, r.Estimate
	if err == nil && c.Has(work.FieldTimeLimit) {
		spec.TimeLimit, err = timeLimit(j.Payer, r.TimeLimit)
	}
	if err == nil && j.TimeLimit > 0 && (spec.TimeLimit == 0 || spec.TimeLimit > j.TimeLimit) {
		if reason := countsOnEnd(s, j); reason != "" {
			err = refusal.Unfit.Errorf("job %s has been given its GPUs, and its time limit cannot be raised: %s",
				j.Place.Name(j.ID), reason)
		}
	}
	return spec, j.Pool, err
}

// countsOnEnd says what rests on a placed job's ending by its time limit, if anything does.
func countsOnEnd(s *cluster.State, j *cluster.Job) string {
	switch {
	case j.Class == work.HP || j.Protection > j.TimeLimit:
		return "that would lengthen its protection"
	case j.Payer.Capped():
		return "it is under a spending limit"
	}
	slots := j.Hold
	if j.Attempt != nil {
		slots = j.Attempt.Slots
	}
	for _, node := range work.NodesOf(slots) {
		if reason := claims.ReliesOnLimits(s.Node(node)); reason != "" {
			return reason
		}
	}
	return ""
}

// requestFor asks again for what can be changed of a job's contract, and for what bears on that.
func requestFor(s *cluster.State, j *cluster.Job) work.Request {
	r := work.Request{
		User: j.User, Budget: j.Payer.Path, Class: j.Class, Constraints: j.Constraints, Priority: j.Priority,
		Workers: new(max(j.Workers, j.MaxWorkers)), WorkerGPUs: new(j.Worker.GPUs), CPUs: new(j.Worker.CPUs),
		Memory: new(j.Worker.Memory), Smaller: j.Smaller, Singleton: j.Singleton, Accepted: true,
		NVLink: j.Worker.NVLink, TimeLimit: j.TimeLimit, Estimate: j.Estimate, Notice: new(j.Notice),
		NoRequeue: !j.Requeue,
		Name:      j.Name, Command: j.Command[:min(1, len(j.Command))], Workload: j.Workload,
	}
	if j.Elastic() {
		r.MinWorkers = new(j.Workers)
	}
	switch most := s.Config.Jobs.MaxProtection; {
	case j.Class == work.Spot:
		r.Guarantee = new(j.Protection)
	case j.Class == work.Budgeted && j.Protection != min(most, cmp.Or(j.TimeLimit, most)): // the default follows the time limit
		r.MinRuntime = new(j.Protection)
	}
	return r
}

func changed(r work.Request, c work.Change) work.Request {
	// What only made sense with the old class or size goes with it.
	if c.Has(work.FieldClass) && c.To.Class != r.Class {
		r.Guarantee, r.MinRuntime = nil, nil
	}
	if c.Has(work.FieldTotalGPUs) {
		r.WorkerGPUs, r.Workers, r.MinWorkers = nil, nil, nil
	}
	if c.Has(work.FieldWorkers) {
		r.MinWorkers = nil
	}
	for _, field := range c.Fields {
		switch field {
		case work.FieldName:
			r.Name = c.To.Name
		case work.FieldPriority:
			r.Priority = c.To.Priority
		case work.FieldTimeLimit:
			r.TimeLimit = c.To.TimeLimit
		case work.FieldEstimate:
			r.Estimate = c.To.Estimate
		case work.FieldBudget:
			r.Budget = c.To.Budget
		case work.FieldClass:
			r.Class = c.To.Class
		case work.FieldTotalGPUs:
			r.TotalGPUs = c.To.TotalGPUs
		case work.FieldWorkerGPUs:
			r.WorkerGPUs = c.To.WorkerGPUs
		case work.FieldWorkers:
			r.Workers = c.To.Workers
		case work.FieldMinWorkers:
			r.MinWorkers = c.To.MinWorkers
		case work.FieldCPUs:
			r.CPUs = c.To.CPUs
		case work.FieldMemory:
			r.Memory = c.To.Memory
		case work.FieldMinRuntime:
			r.MinRuntime = c.To.MinRuntime
		case work.FieldGuarantee:
			r.Guarantee = c.To.Guarantee
		}
	}
	return r
}
