package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Condition returns what keeps work off one of the node's devices.
func (n *Node) Condition(device int) work.Condition {
	if n.conditions == nil {
		return work.Condition{}
	}
	return n.conditions[device]
}

// Usable returns the node's GPUs that are neither faulty nor withheld.
func (n *Node) Usable() unit.GPUs { return n.Size.GPUs - n.unusable }

// Uses reports whether any of some slots is on a GPU.
func Uses(slots []work.Slot, gpu work.GPU) bool {
	return slices.ContainsFunc(slots, func(s work.Slot) bool {
		return s.Node == gpu.Node && slices.Contains(s.Devices, gpu.Index)
	})
}

// Holders returns the attempts that have one of the node's devices, or a part of it.
func (n *Node) Holders(device int) (holders []*Attempt) {
	for _, a := range n.Attempts {
		if Uses(a.Slots, n.GPU(device)) {
			holders = append(holders, a)
		}
	}
	return holders
}

// setCondition takes an unusable device out of the node's rooms, so that it stays taken whoever leaves it.
func (f *Fleet) setCondition(at time.Time, gpu work.GPU, change func(*work.Condition)) error {
	n := f.byName[gpu.Node]
	if n == nil || gpu.Index < 0 || gpu.Index >= len(n.Devices) || n.GPU(gpu.Index) != gpu {
		return fmt.Errorf("node %s has no device %d that is %s", gpu.Node, gpu.Index, gpu.UUID)
	}
	if n.conditions == nil {
		n.conditions = make([]work.Condition, len(n.Devices))
	}
	condition := &n.conditions[gpu.Index]
	wasUsable := condition.Usable()
	change(condition)
	if condition.Usable() == wasUsable {
		return nil
	}
	lost := unit.GPU
	if !wasUsable {
		lost = -unit.GPU
	}
	p := n.pool
	p.unfile(n)
	n.Now.Devices[gpu.Index] -= lost
	n.Soon.Devices[gpu.Index] -= lost
	n.unusable += lost
	p.impaired = without(p.impaired, n)
	if n.unusable > 0 {
		p.impaired = append(p.impaired, n)
	}
	p.refile(n)
	p.reshape(at)
	return nil
}
