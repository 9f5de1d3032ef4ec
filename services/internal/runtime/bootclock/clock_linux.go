package bootclock

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const clock = unix.CLOCK_BOOTTIME

func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
