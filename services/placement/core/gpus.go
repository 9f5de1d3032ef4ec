package core

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// healthActor is who orders the drain of a node whose GPU has failed.
const healthActor = "ebb"

// noteFaults takes in what an agent says of the health of its node's GPUs, by device.
func (c *Core) noteFaults(n *cluster.Node, conditions []work.Condition) {
	delete(c.mended, n.Node)
	for device, seen := range conditions {
		gpu, known := n.GPU(device), n.Condition(device)
		switch {
		case seen.Fault != "" && known.Fault == "":
			c.fault(n, gpu, seen.Fault)
		case seen.Usable() && known.Fault != "":
			c.mended[n.Node] = append(c.mended[n.Node], gpu)
		}
	}
}

// noteWithholdings takes in which of them are not Ebb's to give. One that an attempt has is left to it.
func (c *Core) noteWithholdings(n *cluster.Node, conditions []work.Condition) {
	for device, seen := range conditions {
		switch gpu, known := n.GPU(device), n.Condition(device); {
		case seen.WithheldBy != "" && known.WithheldBy == "" && len(n.Holders(device)) == 0:
			c.withhold(n, gpu, seen.WithheldBy)
		case seen.WithheldBy == "" && known.WithheldBy != "":
			c.emit(event.GPUReleased{GPU: gpu})
		}
	}
}

// fault stops the attempts on a GPU, and drains its node of the others as they end.
func (c *Core) fault(n *cluster.Node, gpu work.GPU, fault string) {
	c.releaseHolds(n, "has a faulty GPU")
	c.emit(event.GPUFaulted{GPU: gpu, Fault: fault})
	reason := failure(gpu, fault)
	for _, a := range n.Holders(gpu.Index) {
		c.stop(a, verdict{work.NodeLost, reason, work.NoExitCode, c.now})
	}
	if n.Draining() {
		return
	}
	order := event.NodeDrainOrdered{Node: n.Node, BeginsAt: c.now, Actor: healthActor, Reason: reason, LetsFinish: true}
	if n.Drain != nil {
		order.Deadline = n.Drain.Deadline
	}
	c.emit(order)
	c.emit(event.NodeDrainBegan{Node: n.Node})
}

func failure(gpu work.GPU, fault string) string {
	return fmt.Sprintf("GPU %d of %s (%s) failed: %s", gpu.Index, gpu.Node, gpu.UUID, fault)
}

func (c *Core) withhold(n *cluster.Node, gpu work.GPU, by string) {
	for _, j := range slices.Clone(n.Holds) {
		if cluster.Uses(j.Hold, gpu) {
			c.emit(event.HoldReleased{Job: j.ID, Reason: fmt.Sprintf("GPU %d of %s is withheld", gpu.Index, n.Node)})
		}
	}
	c.emit(event.GPUWithheld{GPU: gpu, By: by})
}

// excuse counts a worker that went wrong on a faulty GPU as lost: it often crashes before it can be stopped.
func (c *Core) excuse(r work.WorkerReport, slot work.Slot) work.WorkerReport {
	if r.Exit != work.Exited || r.ExitCode == 0 {
		return r
	}
	n := c.state.Node(slot.Node)
	for _, device := range slot.Devices {
		if fault := n.Condition(device).Fault; fault != "" {
			r.Exit, r.Detail = work.Lost, failure(n.GPU(device), fault)
			break
		}
	}
	return r
}

// recoverGPUs ends the faults that the node's agent no longer sees. Only an operator brings this
// about, since an agent that restarts forgets the Xid errors that it has seen.
func (c *Core) recoverGPUs(n *cluster.Node) {
	for _, gpu := range c.mended[n.Node] {
		c.emit(event.GPURecovered{GPU: gpu})
	}
	delete(c.mended, n.Node)
}
