// go build -overlay adds this file to the ebb command, for the fault run only. Overlaying package time would
// reach every reader of the clock, but would also compile every package a second time.

package main

import (
	"os"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

func init() {
	if path := os.Getenv("WRONG_CLOCK_FILE"); path != "" {
		clock.System = wrongClock{clock.System, path}
	}
}

// A wrongClock is off by the duration in a file. It reads the file each time, so the clock can be set.
type wrongClock struct {
	port.Clock
	path string
}

func (c wrongClock) Wall() time.Time {
	text, err := os.ReadFile(c.path)
	if err != nil {
		panic(err)
	}
	offset, err := time.ParseDuration(string(text))
	if err != nil {
		panic(err)
	}
	return c.Clock.Wall().Add(offset)
}
