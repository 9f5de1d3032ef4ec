package supervisor

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/core"
)

func TestATerminalIsNotIdleWhileNobodyCanAttach(t *testing.T) {
	var timer idleTimer
	var now, answered core.Instant
	pass := func(d time.Duration, inTouch, attached bool) (idle time.Duration) {
		for range d / time.Second {
			now = now.Add(time.Second)
			if inTouch {
				answered = now
			}
			idle = timer.update(now, answered, attached)
		}
		return idle.Round(time.Minute)
	}
	if idle := pass(40*time.Minute, true, false); idle != 40*time.Minute {
		t.Errorf("after 40 minutes detached, it has been idle for %s", idle)
	}
	if idle := pass(24*time.Hour, false, false); idle != 40*time.Minute {
		t.Errorf("after an outage of a day, it has been idle for %s", idle)
	}
	if idle := pass(30*time.Minute, true, false); idle != 70*time.Minute {
		t.Errorf("after 30 more minutes, it has been idle for %s", idle)
	}
	if idle := pass(time.Second, true, true); idle != 0 {
		t.Errorf("with a client attached, it has been idle for %s", idle)
	}
}
