package contract

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// size settles the job's workers, and returns its home pool. It refuses a job that the cluster
// could not hold even if it were empty, since that job would wait for ever.
func size(s *cluster.State, r work.Request, spec *work.Spec) (*cluster.Pool, error) {
	if r.Slurm != nil {
		return sizeSlurm(s, r, spec)
	}
	shape := &spec.Shape
	shape.Workers = or(r.Workers, 1)
	shape.Worker = work.Resources{
		GPUs:   or(r.WorkerGPUs, unit.GPU),
		CPUs:   or(r.CPUs, work.NodeShare),
		Memory: or(r.Memory, work.NodeShare),
	}
	field := "gpus_per_worker"
	switch {
	case shape.Workers < 1 || shape.Workers > maxWorkers:
		return nil, refusal.Invalid.Errorf("workers is %d, expected 1 to %d", shape.Workers, maxWorkers)
	case r.TotalGPUs != nil && r.WorkerGPUs != nil:
		return nil, refusal.Invalid.Errorf("gpus and gpus_per_worker are both given, expected one of them")
	case r.TotalGPUs != nil && !divide(shape, *r.TotalGPUs, shape.Workers) && shape.Workers > 1:
		return nil, refusal.Invalid.Errorf("gpus is %s, expected a number that %d workers can share equally",
			*r.TotalGPUs, shape.Workers)
	case r.TotalGPUs != nil:
		field = "gpus"
	}
	if !placeable(shape.Worker.GPUs) {
		return nil, refusal.Invalid.Errorf("%s is %s, expected a whole number or a fraction of one GPU",
			field, shape.Worker.GPUs)
	}
	if err := stretch(r, shape); err != nil {
		return nil, err
	}
	shape.Worker.NVLink = r.NVLink
	splits := r.TotalGPUs != nil && r.Workers == nil
	if home := settle(s, shape, splits); home != nil {
		return home, nil
	}
	return nil, unfit(s, *shape, splits)
}

// stretch makes the gang elastic if it asks to be. From here on only its least size must fit.
func stretch(r work.Request, shape *work.Shape) error {
	switch least := or(r.MinWorkers, shape.Workers); {
	case least < 1 || least > shape.Workers:
		return refusal.Invalid.Errorf("min_workers is %d, expected 1 to workers, which is %d", least, shape.Workers)
	case least == shape.Workers:
	case r.TotalGPUs != nil:
		return refusal.Invalid.Errorf(
			"a job with a range of workers cannot have a total number of gpus; give gpus_per_worker instead")
	default:
		shape.Workers, shape.MaxWorkers = least, shape.Workers
	}
	return nil
}

// settle returns the job's home pool, or nil if it has none. A job that may be split is, if it must
// be, but never for the sake of NVLink: that would part the GPUs that it wants joined.
func settle(s *cluster.State, shape *work.Shape, splits bool) *cluster.Pool {
	if home := homePool(s, *shape); home != nil || !splits {
		return home
	}
	trial := *shape
	trial.Worker.NVLink = false
	if homePool(s, trial) != nil || !split(s, &trial) {
		return nil
	}
	trial.Worker.NVLink = shape.Worker.NVLink
	home := homePool(s, trial)
	if home != nil {
		*shape = trial
	}
	return home
}

func placeable(perWorker unit.GPUs) bool { return perWorker < unit.GPU || perWorker.Whole() }

// divide shares GPUs among workers, and reports whether that comes out even.
func divide(shape *work.Shape, total unit.GPUs, workers int) bool {
	shape.Workers, shape.Worker.GPUs = workers, total/unit.GPUs(workers)
	return shape.GPUs() == total && placeable(shape.Worker.GPUs)
}

// split finds the fewest equal workers, of whole GPUs, that some pool could hold.
func split(s *cluster.State, shape *work.Shape) bool {
	total, trial := shape.GPUs(), *shape
	for workers := 2; workers <= min(maxWorkers, int(total/unit.GPU)); workers++ {
		if divide(&trial, total, workers) && homePool(s, trial) != nil {
			*shape = trial
			return true
		}
	}
	return false
}

// homePool returns the pool that could hold the most such workers, if that is enough.
func homePool(s *cluster.State, shape work.Shape) (home *cluster.Pool) {
	most := shape.Workers - 1
	for _, pool := range s.Pools() {
		if workers := pool.CouldHold(shape); workers > most {
			home, most = pool, workers
		}
	}
	return home
}
