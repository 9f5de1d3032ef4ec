package core

import "time"

// leastStep is well above the time that can pass between the readings of a machine's two clocks.
const leastStep = time.Second

// A ClockSetting says how a node's wall clock was set when some times were read from it. Placement takes a
// report's times relative to the time of sending, so all of them must be by the same setting.
type ClockSetting struct {
	BootID   string
	BootedAt time.Time // by the wall clock
}

// follow adopts the present setting, and moves the times that were read by the old one to match. Across
// what may be a reboot it cannot tell how far the clock was set, and moves nothing.
func (c *ClockSetting) follow(now Now, times ...*time.Time) {
	present := ClockSetting{now.BootID, now.WallTime(0).Round(0)}
	if c.BootID == "" || c.BootID != present.BootID {
		*c = present
	}
	step := present.BootedAt.Sub(c.BootedAt)
	if step.Abs() < leastStep {
		return
	}
	*c = present
	for _, t := range times {
		if !t.IsZero() {
			*t = t.Add(step)
		}
	}
}
