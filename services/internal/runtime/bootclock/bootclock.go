// Package bootclock reads the clock on which leases and notices are measured. All processes of a machine share it,
// nobody can set it, and it keeps counting while the machine is suspended.
package bootclock

import (
	"time"

	"golang.org/x/sys/unix"
)

// An Instant is a time since the machine started. It means nothing after a reboot, which no worker survives.
// The zero Instant stands for no time at all.
type Instant time.Duration

// Now returns the present.
func Now() Instant {
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		panic(err) // every kernel that Go supports has this clock
	}
	return Instant(now.Nano())
}

// Add returns the instant that is d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns how long after another instant this one is.
func (i Instant) Sub(other Instant) time.Duration { return time.Duration(i - other) }

// WallTime returns what the wall clock shows at the instant, unless somebody sets it.
func (i Instant) WallTime() time.Time { return time.Now().Add(i.Sub(Now())) }
