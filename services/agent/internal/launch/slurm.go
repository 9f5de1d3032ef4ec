package launch

import (
	"cmp"
	"fmt"
	"maps"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// addSlurmVariables gives a script that was written for Slurm what only its node knows. It leaves out
// SLURM_NTASKS and SLURM_PROCID, from which Lightning and others conclude that srun has started a
// process for each GPU, and then wait for those.
func (l *Launcher) addSlurmVariables(env map[string]string, order *ebbv1.WorkerOrder) {
	if !order.GetScript().GetSlurm() {
		return
	}
	job, workers := fmt.Sprint(order.GetAttempt().GetJob()), fmt.Sprint(order.GetWorkers())
	cpus := fmt.Sprint(max(1, order.GetCpuMillis()/int64(unit.CPU)))
	maps.Copy(env, map[string]string{
		"SLURM_JOB_ID":        job,
		"SLURM_JOBID":         job,
		"SLURM_JOB_NUM_NODES": workers,
		"SLURM_NNODES":        workers,
		"SLURM_NODEID":        fmt.Sprint(order.GetWorker()),
		"SLURMD_NODENAME":     string(l.Node.Node),
		"SLURM_CPUS_ON_NODE":  cpus,
		"SLURM_CPUS_PER_TASK": cmp.Or(env["SLURM_CPUS_PER_TASK"], cpus),
	})
	if gpus := len(order.GetDevices()); gpus > 0 {
		env["SLURM_GPUS_ON_NODE"], env["SLURM_GPUS_PER_NODE"] = fmt.Sprint(gpus), fmt.Sprint(gpus)
		env["SLURM_GPUS"] = fmt.Sprint(gpus * int(order.GetWorkers()))
	}
	// Scripts test whether it is set, and under Slurm it is not on the first run.
	if attempt := order.GetAttempt().GetNumber(); attempt > 1 {
		env["SLURM_RESTART_COUNT"] = fmt.Sprint(attempt - 1)
	}
	if array := order.GetArray(); array != nil {
		maps.Copy(env, map[string]string{
			"SLURM_ARRAY_JOB_ID":     fmt.Sprint(array.GetId()),
			"SLURM_ARRAY_TASK_ID":    fmt.Sprint(array.GetIndex()),
			"SLURM_ARRAY_TASK_COUNT": fmt.Sprint(array.GetSize()),
			"SLURM_ARRAY_TASK_MIN":   fmt.Sprint(array.GetFirstIndex()),
			"SLURM_ARRAY_TASK_MAX":   fmt.Sprint(array.GetLastIndex()),
		})
	}
}
