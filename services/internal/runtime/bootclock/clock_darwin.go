package bootclock

import "golang.org/x/sys/unix"

// On macOS this clock counts sleep.
const clock = unix.CLOCK_MONOTONIC

func readBootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
