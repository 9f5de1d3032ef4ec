package supervisor

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
)

// contactWindow is a few heartbeats. A node whose last answer is older is out of touch with the control plane.
const contactWindow = 15 * time.Second

// An idleTimer measures for how long nobody has attached to a terminal although they could have.
type idleTimer struct {
	idle    time.Duration
	updated core.Instant
}

// update returns the idle time, given when the control plane last answered the node.
func (t *idleTimer) update(now, answered core.Instant, attached bool) time.Duration {
	switch {
	case attached:
		t.idle = 0
	case t.updated != 0 && now.Sub(answered) < contactWindow && now.Sub(t.updated) < contactWindow:
		t.idle += now.Sub(t.updated)
	}
	t.updated = now
	return t.idle
}
