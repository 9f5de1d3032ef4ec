// Package nodeview presents Ebb's nodes and partitions as Slurm would.
package nodeview

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// A Node is one of Ebb's.
type Node struct{ Source *ebbv1.Node }

// A State is what sinfo says of a node. States are in the order in which it lists them.
type State int

// The states that Ebb's nodes can be in.
const (
	NotResponding State = iota
	Down
	Draining
	Drained
	Mixed
	Allocated
	Idle
)

// Long returns the state's name.
func (s State) Long() string {
	return [...]string{"down*", "down", "draining", "drained", "mixed", "allocated", "idle"}[s]
}

// Short returns the state's short name.
func (s State) Short() string {
	return [...]string{"down*", "down", "drng", "drain", "mix", "alloc", "idle"}[s]
}

// Name returns the node's.
func (n Node) Name() string { return n.Source.GetName() }

// State returns the first that applies.
func (n Node) State() State {
	switch drain := n.Source.GetDrain().GetState(); {
	case n.Source.GetState() == ebbv1.NodeState_NODE_STATE_LOST:
		return NotResponding
	case n.Source.GetState() != ebbv1.NodeState_NODE_STATE_READY:
		return Down
	case drain == ebbv1.DrainState_DRAIN_STATE_DRAINING:
		return Draining
	case drain == ebbv1.DrainState_DRAIN_STATE_DRAINED:
		return Drained
	}
	return n.use()
}

func (n Node) use() State {
	switch used := n.Used(); {
	case used.CPUs+used.GPUs == 0:
		return Idle
	case used.CPUs >= n.Size().CPUs:
		return Allocated
	}
	return Mixed
}

// Flags returns the node's use or health, and then whatever else is so of it, as in mixed and drain.
func (n Node) Flags() []string {
	flags := []string{n.use().Long()}
	if n.State() <= Down {
		flags[0] = Down.Long()
	}
	if drain := n.Source.GetDrain(); drain != nil && drain.GetState() != ebbv1.DrainState_DRAIN_STATE_PLANNED {
		flags = append(flags, "drain")
	}
	if n.State() == NotResponding {
		flags = append(flags, "not_responding")
	}
	return flags
}

// InService reports whether it takes work.
func (n Node) InService() bool { return n.State() >= Mixed }

// Busy reports whether it answers and has work.
func (n Node) Busy() bool { return n.State() > Down && n.use() != Idle }

// Reason says why it takes no work. It is empty if it does.
func (n Node) Reason() string {
	if n.InService() {
		return ""
	}
	return cmp.Or(n.Source.GetReason(), n.Source.GetDrain().GetReason(), n.State().Long())
}

// Drain returns the order that keeps work off it, or nil.
func (n Node) Drain() *ebbv1.Drain {
	if n.InService() {
		return nil
	}
	return n.Source.GetDrain()
}

// Size returns all that it has.
func (n Node) Size() jobview.Size {
	return jobview.Size{
		CPUs: int(n.Source.GetCpus()), GPUs: int(n.Source.GetGpus()), Memory: jobview.Memory(n.Source.GetMemoryBytes()),
	}
}

// Used returns what jobs have of it. A CPU or a GPU that is partly used counts as used.
func (n Node) Used() jobview.Size {
	return jobview.Size{
		CPUs:   min(n.Size().CPUs, int(math.Ceil(n.Source.GetCpus()-n.Source.GetFreeCpus()))),
		GPUs:   len(n.usedGPUs()),
		Memory: jobview.Memory(n.Source.GetMemoryBytes() - n.Source.GetFreeMemoryBytes()),
	}
}

func (n Node) usedGPUs() (indexes []int) {
	for i, state := range n.Source.GetGpuStates() {
		if state >= ebbv1.GpuState_GPU_STATE_HP && state <= ebbv1.GpuState_GPU_STATE_TAKEN {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Gres returns its GPUs, as in gpu:h100:8.
func (n Node) Gres() string {
	if n.Size().GPUs == 0 {
		return jobview.Null
	}
	return fmt.Sprintf("gpu:%s:%d", n.Source.GetGpuModel(), n.Size().GPUs)
}

// GresUsed returns the GPUs that jobs have, as in gpu:h100:2(IDX:0-1).
func (n Node) GresUsed() string {
	if n.Size().GPUs == 0 {
		return "gpu:0"
	}
	used := n.usedGPUs()
	return fmt.Sprintf("gpu:%s:%d(IDX:%s)", n.Source.GetGpuModel(), len(used), cmp.Or(jobview.Ranges(used), "N/A"))
}

// Features returns its labels.
func (n Node) Features() string {
	labels := n.Source.GetLabels()
	items := codec.Each(slices.Sorted(maps.Keys(labels)), func(key string) string { return key + "=" + labels[key] })
	return cmp.Or(strings.Join(items, ","), jobview.Null)
}

// Address returns where other nodes reach it.
func (n Node) Address() string { return cmp.Or(n.Source.GetAddress(), n.Name()) }
