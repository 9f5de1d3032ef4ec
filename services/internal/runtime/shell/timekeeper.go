package shell

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
)

// leastJump is well within the margin that placement leaves at the end of a lease.
const leastJump = time.Second

// A timekeeper gives one term its time, and keeps count of the jumps that the service has yet to hear of.
type timekeeper struct {
	log    *clock.LogTime
	jumped time.Duration
}

func (k *timekeeper) now() time.Time { return k.read().Now }

func (k *timekeeper) read() clock.Reading {
	r := k.log.Read()
	k.jumped = max(0, k.jumped+r.Jump)
	return r
}

func (k *timekeeper) forgetJumps() { k.jumped = 0 }

// tell returns the time of a step, after giving the service the trusted time and any jump.
func (k *timekeeper) tell(service Service) time.Time {
	r := k.read()
	if watcher, ok := service.(TrustWatcher); ok {
		watcher.SetTrustedTime(r.Trusted)
	}
	if watcher, ok := service.(JumpWatcher); ok && k.jumped >= leastJump {
		watcher.ClockJumped(r.Now, k.jumped)
		k.forgetJumps()
	}
	return r.Now
}
