package agent

import (
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func TestANodeOffersWhatItsReserveLeaves(t *testing.T) {
	for _, c := range []struct {
		reserve      Reserve
		memory, want unit.Bytes
	}{
		{Reserve{}, 20 * unit.GiB, 19 * unit.GiB},
		{Reserve{}, 2048 * unit.GiB, 2032 * unit.GiB},
		{Reserve{Memory: new(unit.Bytes(0))}, 20 * unit.GiB, 20 * unit.GiB},
		{Reserve{CPUs: unit.CPU / 2, Memory: new(32 * unit.GiB)}, 64 * unit.GiB, 32 * unit.GiB},
	} {
		if cpus, memory, err := c.reserve.leaves(8*unit.CPU, c.memory); err != nil || cpus != 8*unit.CPU-c.reserve.CPUs || memory != c.want {
			t.Errorf("of %s it offers %s CPUs and %s, want %s: %v", c.memory, cpus, memory, c.want, err)
		}
	}
	for flag, all := range map[string]Reserve{
		"--reserve-cpus": {CPUs: 8 * unit.CPU}, "--reserve-memory": {Memory: new(unit.GiB)},
	} {
		if _, _, err := all.leaves(8*unit.CPU, unit.GiB); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("with all of %s the error is %v", flag, err)
		}
	}
}
