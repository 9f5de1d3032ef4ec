package hardware

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Roster is the GPUs that a node had when its agent last started.
type Roster struct {
	Model   work.Pool
	UUIDs   []string
	Islands work.Islands
}

// Recall returns the GPUs that were found, in the roster's places and the missing ones with a
// stand-in for a probe, so that an index keeps its meaning. A GPU that is new to it makes the roster void.
func (r Roster) Recall(found GPUs, standIn Probe) GPUs {
	if len(found.UUIDs) >= len(r.UUIDs) ||
		slices.ContainsFunc(found.UUIDs, func(uuid string) bool { return !slices.Contains(r.UUIDs, uuid) }) {
		return found
	}
	gpus := GPUs{Model: r.Model, UUIDs: r.UUIDs, Islands: r.Islands, Unreadable: found.Unreadable}
	for _, uuid := range r.UUIDs {
		minor, probe := NoMinor, standIn
		if i := slices.Index(found.UUIDs, uuid); i >= 0 {
			minor, probe = found.Minors[i], found.Probes[i]
		}
		gpus.Minors, gpus.Probes = append(gpus.Minors, minor), append(gpus.Probes, probe)
	}
	return gpus
}
