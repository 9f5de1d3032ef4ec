package view

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// gpuStates tells the class of no job that the caller may not see. Of two states, the lower applies.
func (v *Nodes) gpuStates(c authz.Caller, n *cluster.Node) []ebbv1.GpuState {
	states := make([]ebbv1.GpuState, len(n.Devices))
	for device := range states {
		switch condition := n.Condition(device); {
		case condition.Fault != "":
			states[device] = ebbv1.GpuState_GPU_STATE_FAULTY
		case condition.WithheldBy != "":
			states[device] = ebbv1.GpuState_GPU_STATE_WITHHELD
		default:
			states[device] = ebbv1.GpuState_GPU_STATE_IDLE
		}
	}
	for _, a := range n.Attempts {
		state := ebbv1.GpuState_GPU_STATE_TAKEN
		if c.RightTo(authz.Owner{Budget: a.Job.Budget, User: a.Job.User}, v.state) >= authz.See {
			state = ebbv1.GpuState_GPU_STATE_HP + ebbv1.GpuState(a.Job.Class-work.HP)
		}
		for _, slot := range a.SlotsOn(n.Node) {
			for _, device := range slot.Devices {
				states[device] = min(states[device], state)
			}
		}
	}
	return states
}

// GPUs returns a node's devices, with the load of those whose jobs the caller may all see.
func (v *Nodes) GPUs(
	c authz.Caller, name work.NodeName, load func(work.NodeName, int) *ebbv1.GpuLoad,
) (gpus []*ebbv1.Gpu) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	n := v.state.Node(name)
	if n == nil {
		return nil
	}
	for device, uuid := range n.Devices {
		condition := n.Condition(device)
		gpu := &ebbv1.Gpu{Index: uint32(device), Uuid: uuid, Fault: condition.Fault, WithheldBy: condition.WithheldBy}
		holders := n.Holders(device)
		visible := len(holders) > 0 || c.SeesAll() // the reading of a free GPU may be of the job that has just left
		for _, a := range holders {
			gpu.JobIds = append(gpu.JobIds, a.ID.Job.String())
			visible = visible && c.RightTo(authz.Owner{Budget: a.Job.Budget, User: a.Job.User}, v.state) >= authz.See
		}
		if visible {
			gpu.Load = load(name, device)
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}
