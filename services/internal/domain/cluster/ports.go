package cluster

import (
	"hash/crc32"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// FreePort returns one of a node's ports that no attempt has at its address, or else 0. Nodes on
// one host share an address. The search starts at a scattered place, which keeps a new attempt
// from a port that has just been left, and makes a clash with another cluster's job unlikely.
func (f *Fleet) FreePort(node work.NodeName, id work.AttemptID) work.Port {
	n := f.Node(node)
	count := n.Ports.Len()
	if count == 0 {
		return 0
	}
	start := crc32.ChecksumIEEE([]byte(n.AgentID+id.String())) % count
	for i := range count {
		if port := n.Ports.First + work.Port((start+i)%count); !f.meetings[work.Rendezvous{
			Address: n.Address, Port: port,
		}] {
			return port
		}
	}
	return 0
}
