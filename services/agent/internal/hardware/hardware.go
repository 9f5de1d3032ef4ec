// Package hardware detects the hardware that this machine can offer to jobs.
package hardware

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ErrNoDriver means that there is no NVIDIA driver to ask, as on a machine without GPUs.
var ErrNoDriver = errors.New("no NVIDIA driver")

// GPUs are a node's devices, which are all of one model.
type GPUs struct {
	Model work.Pool
	UUIDs []string // in PCI bus order
	// Pretend is whether they do not exist, whatever their model is called.
	Pretend bool
	// Minors are the N of each one's /dev/nvidiaN, which need follow no other order. Pretend GPUs have none,
	// and one that is missing has NoMinor.
	Minors  []int
	Islands work.Islands
	// Partial is whether the machine has other GPUs too, so that CUDA may number these differently.
	Partial bool
}

// NoMinor is the minor number of a GPU that has no device file.
const NoMinor = -1

// A Probe reads one GPU. On a sick one it may never return. It is not safe for concurrent use.
type Probe func() Reading

// A Reading is how a GPU is at one moment.
type Reading struct {
	Fault string // if there is one, nothing else is known
	// Failure is the query that failed. If there is one, nothing else is known.
	Failure string
	// MaybeLost is whether the failure is one that a GPU gives when it has fallen off the bus.
	MaybeLost bool
	// WithheldBy is what rules out new work, although running work may finish.
	WithheldBy string
	// ContainedError is whether a memory error has hit one application since the last reading, and spared the GPU.
	ContainedError bool

	Utilization Percent
	Used, Total unit.Bytes
	Processes   []Process
}

// A Process has a compute context on a GPU.
type Process struct {
	PID         int
	Utilization Percent
	Used        unit.Bytes
}

// Percent is the part of the time in which a kernel ran, or Unknown.
type Percent int

// Unknown stands where the driver does not say.
const Unknown Percent = -1

// Vanished is the fault of a GPU that is not there any more.
const Vanished = "it has vanished"

// fakeModel is the model of pretend GPUs, unless the operator names another.
const fakeModel work.Pool = "FAKE"

// Fake returns pretend GPUs, in islands of a size. Commands on them still really run.
func Fake(node work.NodeName, count, island int) GPUs {
	gpus := GPUs{Pretend: count > 0, Islands: work.EvenIslands(count, island)}
	for i := range count {
		gpus.Model, gpus.UUIDs = fakeModel, append(gpus.UUIDs, fmt.Sprintf("GPU-fake-%.100s-%d", node, i))
	}
	return gpus
}

// CPUs returns the cores that this process may use.
func CPUs() unit.CPUs { return unit.CPUs(runtime.NumCPU()) * unit.CPU }
