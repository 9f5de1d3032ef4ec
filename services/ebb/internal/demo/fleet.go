package demo

import (
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	nodeGPUs, rackNodes = 8, 8

	drainedNode work.NodeName = "demo-h100-19"
	// The last GPU of this node fails as the demo begins.
	faultyNode work.NodeName = "demo-a100-06"
)

type pool struct {
	model  work.Pool
	prefix string
	nodes  int
}

var pools = []pool{{"H100", "h100", 32}, {"A100", "a100", 16}}

func fleet() (nodes []work.Inventory) {
	for _, p := range pools {
		for i := range p.nodes {
			n := work.Inventory{
				Node: work.NodeName(fmt.Sprintf("demo-%s-%02d", p.prefix, i+1)), AgentID: "demo", Pool: p.model,
				CPUs: 128 * unit.CPU, Memory: 1024 * unit.GiB,
			}
			n.Rack = work.Group(fmt.Sprint("r", 1+len(nodes)/rackNodes))
			for device := range nodeGPUs {
				n.Devices = append(n.Devices, fmt.Sprintf("GPU-%s-%d", n.Node, device))
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}
