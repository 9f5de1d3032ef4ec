package work

import (
	"errors"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Topology is a way of grouping nodes. Topologies are numbered as in the API.
type Topology uint8

// The topologies. Neither a rack nor a domain need lie within the other.
const (
	Anywhere Topology = iota // All nodes are one group.
	Rack
	Domain
	Cluster // The nodes of one bridge are a group, and so are those that have none. No user can ask for it.
)

var topologyNames = []string{Anywhere: "", Rack: "rack", Domain: "domain", Cluster: "cluster"}

func (t Topology) String() string { return topologyNames[t] }

// ParseTopology reads a topology's name, in any case. No name is Anywhere.
func ParseTopology(text string) (Topology, error) {
	if i := slices.Index(topologyNames[:Cluster], strings.ToLower(text)); i >= 0 {
		return Topology(i), nil
	}
	return 0, errors.New("expected rack or domain")
}

// A Group names a rack or a domain throughout the cluster.
type Group string

var groupPattern = lazy.Regexp(`^[A-Za-z0-9._/-]{0,63}$`)

// ParseGroup reads the name of a rack or a domain. No name is none.
func ParseGroup(text string) (Group, error) {
	if !groupPattern().MatchString(text) {
		return "", errors.New("expected up to 63 letters, digits and . _ / -")
	}
	return Group(text), nil
}

// Group returns the node's group in a topology, and whether it is in one.
func (t *Traits) Group(topology Topology) (Group, bool) {
	switch topology {
	case Rack:
		return t.Rack, t.Rack != ""
	case Domain:
		return t.Domain, t.Domain != ""
	case Cluster:
		return Group(t.Bridge), true
	}
	return "", true
}

// An Island is some devices of a node, each joined to every other by NVLink.
type Island []int

// Islands divide a node's devices. There are none if no two devices are joined.
type Islands []Island

// FindIslands puts each device in the first island to all of which it is joined.
//
// A mesh in which only some pairs of GPUs are joined makes several islands. The agent asks NVML about each pair when it
// surveys the hardware, which is at start-up and after the node's GPUs have changed.
func FindIslands(devices int, joined func(a, b int) bool) (islands Islands) {
	for device := range devices {
		apart := func(other int) bool { return !joined(other, device) }
		if i := slices.IndexFunc(islands, func(island Island) bool {
			return !slices.ContainsFunc(island, apart)
		}); i >= 0 {
			islands[i] = append(islands[i], device)
		} else {
			islands = append(islands, Island{device})
		}
	}
	if len(islands) == devices {
		return nil
	}
	return islands
}

// EvenIslands joins neighbouring devices in islands of a size, as for pretend GPUs.
func EvenIslands(devices, size int) Islands {
	return FindIslands(devices, func(a, b int) bool { return size > 1 && a/size == b/size })
}

// Largest returns the most GPUs that a worker can have in one island. A single GPU needs no link.
func (all Islands) Largest() unit.GPUs {
	largest := 1
	for _, island := range all {
		largest = max(largest, len(island))
	}
	return unit.GPUs(largest) * unit.GPU
}

// Join reports whether some devices lie in one island.
func (all Islands) Join(devices []int) bool {
	return len(devices) < 2 || slices.ContainsFunc(all, func(island Island) bool {
		return !slices.ContainsFunc(devices, func(device int) bool { return !slices.Contains(island, device) })
	})
}

// Equal reports whether nothing differs.
func (all Islands) Equal(other Islands) bool { return slices.EqualFunc(all, other, slices.Equal) }

// divide reports whether each of so many devices is in just one island.
func (all Islands) divide(devices int) bool {
	members := slices.Concat(all...)
	slices.Sort(members)
	for i, device := range members {
		if device != i {
			return false
		}
	}
	return len(members) == devices && !slices.ContainsFunc(all, func(island Island) bool { return len(island) == 0 })
}
