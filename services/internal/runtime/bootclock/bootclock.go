// Package bootclock reads the clock on which leases and notices are measured. All processes of a machine share it,
// nobody can set it, and it keeps counting while the machine is suspended.
package bootclock

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Now returns how long ago the machine started.
func Now() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		panic(err) // every kernel that Go supports has this clock
	}
	return time.Duration(now.Nano())
}

// BootID differs each time that the machine starts. It is empty if the system does not say.
var BootID = sync.OnceValue(readBootID)
