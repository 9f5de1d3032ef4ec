package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// sinceBoot counts the time that the machine has been asleep, which Go's monotonic clock does not.
func sinceBoot() time.Duration { return read(unix.CLOCK_MONOTONIC) }
