package hardware

import (
	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Memory returns the machine's memory.
func Memory() (unit.Bytes, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return unit.Bytes(info.Totalram) * unit.Bytes(info.Unit), err
}
