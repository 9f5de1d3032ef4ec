package hardware

import (
	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Memory returns the machine's memory.
func Memory() (unit.Bytes, error) {
	size, err := unix.SysctlUint64("hw.memsize")
	return unit.Bytes(size), err
}
