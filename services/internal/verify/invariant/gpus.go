package invariant

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// checkGPUs makes sure, once a commit is folded, that nothing stays on a GPU that it has taken out of service.
func (c *Checker) checkGPUs(e event.Event) error {
	switch e := e.(type) {
	case event.GPUFaulted, event.GPUWithheld:
		return checkVacated(c.state.Node(event.NodesOf(e)[0]))
	}
	return nil
}

func checkVacated(n *cluster.Node) error {
	staying := loadOf(n, true, func(a *cluster.Attempt) bool { return a.Stop == nil })
	for device, taken := range staying.devices {
		if taken > 0 && !n.Condition(device).Usable() {
			return fmt.Errorf("work stays on GPU %d of %s, which is faulty or withheld", device, n.Node)
		}
	}
	return nil
}

func anyUnusable(n *cluster.Node, devices []int) bool {
	return slices.ContainsFunc(devices, func(device int) bool {
		return device >= 0 && device < len(n.Devices) && !n.Condition(device).Usable()
	})
}
