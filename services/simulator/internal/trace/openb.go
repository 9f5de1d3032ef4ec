package trace

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

// The columns that the files of Alibaba's openb trace must have.
var (
	openbNodeColumns = []string{"sn", "cpu_milli", "memory_mib", "gpu", "model"}
	openbTaskColumns = []string{"cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}
)

// MaxDevices is the most GPUs that a node has.
const MaxDevices = 256

const (
	maxMilliCPU = 1_000_000_000
	mebibyte    = unit.GiB / 1024
)

// A Task is one worker, with no times.
type Task struct {
	work.Resources
	Models work.Models
}

func readOpenbNode(r *table.Row) work.Inventory {
	name, gpus := r.Name("sn"), r.Whole("gpu", 0, MaxDevices)
	r.Expect(gpus == 0 || r.Text("model") != "", "model", "a name")
	return Node(work.NodeName(name), work.Pool(r.Text("model")), gpus, milliCPUs(r), mebibytes(r))
}

// ReadOpenbTasks reads a list of tasks in the openb layout.
func ReadOpenbTasks(path string) (tasks []Task, err error) {
	err = table.Read(path, openbTaskColumns, func(r *table.Row) { tasks = append(tasks, OpenbTask(r)) })
	return tasks, err
}

// OpenbTask reads what a row of such a list asks for.
func OpenbTask(r *table.Row) Task {
	devices, part := r.Whole("num_gpu", 0, MaxDevices), unit.GPUs(r.Whole("gpu_milli", 0, int(unit.GPU)))
	switch devices {
	case 0:
		r.Expect(part == 0, "gpu_milli", "0, since num_gpu is 0")
	case 1:
		r.Expect(part > 0, "gpu_milli", "1 to 1000, since num_gpu is 1")
	default:
		r.Expect(part == unit.GPU, "gpu_milli", fmt.Sprintf("1000, since num_gpu is %d", devices))
	}
	models, err := work.ParseModels(strings.FieldsFunc(r.Text("gpu_spec"), func(c rune) bool { return c == '|' }))
	r.Expect(err == nil, "gpu_spec", "up to 16 models with | between them, or nothing for any")
	return Task{
		Resources: work.Resources{GPUs: unit.GPUs(devices) * part, CPUs: milliCPUs(r), Memory: mebibytes(r)},
		Models:    models,
	}
}

func milliCPUs(r *table.Row) unit.CPUs { return unit.CPUs(r.Whole("cpu_milli", 0, maxMilliCPU)) }

func mebibytes(r *table.Row) unit.Bytes {
	return unit.Bytes(r.Whole("memory_mib", 0, int(unit.MaxBytes/mebibyte))) * mebibyte
}
