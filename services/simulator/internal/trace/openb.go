package trace

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// The columns that the files of Alibaba's openb trace must have.
var (
	openbNodeColumns = []string{"sn", "cpu_milli", "memory_mib", "gpu", "model"}
	openbTaskColumns = []string{"cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}
)

const (
	maxDevices  = 256
	maxMilliCPU = 1_000_000_000
	mebibyte    = unit.GiB / 1024
)

// A Task is one worker, with no times.
type Task struct {
	work.Resources
	Models work.Models
}

// ReadOpenbNodes reads a list of nodes in the openb layout.
func ReadOpenbNodes(path string) (nodes []work.Inventory, err error) {
	seen := map[string]bool{}
	err = readTable(path, openbNodeColumns, func(r *row) {
		name, gpus := r.name("sn"), r.whole("gpu", 0, maxDevices)
		r.expect(!seen[name], "sn", "a name that no earlier row has")
		r.expect(gpus == 0 || r.text("model") != "", "model", "a name")
		seen[name] = true
		nodes = append(nodes, Node(work.NodeName(name), work.Pool(r.text("model")), gpus, r.milliCPUs(), r.mebibytes()))
	})
	return nodes, err
}

// ReadOpenbTasks reads a list of tasks in the openb layout.
func ReadOpenbTasks(path string) (tasks []Task, err error) {
	err = readTable(path, openbTaskColumns, func(r *row) {
		devices, part := r.whole("num_gpu", 0, maxDevices), unit.GPUs(r.whole("gpu_milli", 0, int(unit.GPU)))
		switch devices {
		case 0:
			r.expect(part == 0, "gpu_milli", "0, since num_gpu is 0")
		case 1:
			r.expect(part > 0, "gpu_milli", "1 to 1000, since num_gpu is 1")
		default:
			r.expect(part == unit.GPU, "gpu_milli", fmt.Sprintf("1000, since num_gpu is %d", devices))
		}
		models, err := work.ParseModels(strings.FieldsFunc(r.text("gpu_spec"), func(c rune) bool { return c == '|' }))
		r.expect(err == nil, "gpu_spec", "up to 16 models with | between them, or nothing for any")
		tasks = append(tasks, Task{
			Resources: work.Resources{GPUs: unit.GPUs(devices) * part, CPUs: r.milliCPUs(), Memory: r.mebibytes()},
			Models:    models,
		})
	})
	return tasks, err
}

func (r *row) milliCPUs() unit.CPUs { return unit.CPUs(r.whole("cpu_milli", 0, maxMilliCPU)) }

func (r *row) mebibytes() unit.Bytes {
	return unit.Bytes(r.whole("memory_mib", 0, int(unit.MaxBytes/mebibyte))) * mebibyte
}
