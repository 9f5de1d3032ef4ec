package agent

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Unless the operator says otherwise, one part in so many of the memory is reserved, up to a most.
const (
	usualReserveParts = 20
	mostUsualReserve  = 16 * unit.GiB
)

// A Reserve is what a node does not offer, so that the system and the agent have it when workers use all of theirs.
type Reserve struct {
	CPUs   unit.CPUs
	Memory *unit.Bytes // nil for the usual
}

// leaves returns what a machine has for workers.
func (r Reserve) leaves(cpus unit.CPUs, memory unit.Bytes) (unit.CPUs, unit.Bytes, error) {
	reserved := min(memory/usualReserveParts, mostUsualReserve)
	if r.Memory != nil {
		reserved = *r.Memory
	}
	switch {
	case r.CPUs >= cpus:
		return 0, 0, refusal.Invalid.Errorf("--reserve-cpus is %s, expected less than this machine's %s", r.CPUs, cpus)
	case reserved >= memory:
		return 0, 0, refusal.Invalid.Errorf("--reserve-memory is %s, expected less than this machine's %s",
			reserved, memory)
	}
	return cpus - r.CPUs, memory - reserved, nil
}
