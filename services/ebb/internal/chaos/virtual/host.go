package virtual

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
)

// A Host is a machine. It implements port.Clock but for timers, which belong to its process.
type Host struct {
	Name string
	// ClockError is how far its wall clock has been set from the true time.
	ClockError time.Duration
	// Noise is what its network does to messages.
	Noise Noise
	// Process is the latest that was started on it.
	Process *Process

	world *World
	drift float64 // how much faster than true time its clocks run
}

// NewHost adds a machine whose clocks gain so many seconds in each second.
func (w *World) NewHost(name string, drift float64) *Host {
	h := &Host{Name: name, world: w, drift: drift}
	h.Start()
	return h
}

// SinceBoot returns how much time has passed by the host's own count.
func (h *Host) SinceBoot() time.Duration {
	now := h.world.Now()
	return now + time.Duration(float64(now)*h.drift)
}

// Wall returns what the host takes the date and time to be.
func (h *Host) Wall() time.Time { return h.world.began.UTC().Add(h.SinceBoot() + h.ClockError) }

// Monotonic returns a time that is only for measuring intervals.
func (h *Host) Monotonic() time.Time { return time.Unix(0, 0).Add(h.SinceBoot()) }

// TrueDuration returns how long it takes for the host to count at least some time.
func (h *Host) TrueDuration(counted time.Duration) time.Duration {
	if counted <= 0 {
		return 0
	}
	return time.Duration(float64(counted)/(1+h.drift)) + 2 // against rounding
}

// Start replaces the host's process with a new one.
func (h *Host) Start() *Process {
	key := Key(0).And(h.Name)
	if h.Process != nil {
		h.Process.Kill()
		key = h.Process.Key.Plus(1)
	}
	h.Process = &Process{Host: h, Key: key, timers: map[chan time.Time]bool{}}
	h.Process.Context, h.Process.cancel = context.WithCancel(context.Background())
	return h.Process
}

// A Process is one run of a program on a host. It implements port.Clock.
type Process struct {
	*Host
	Key Key
	// Context ends when the process does. Nothing that its goroutines do afterwards has any effect.
	Context context.Context
	EndedAt time.Duration

	cancel context.CancelFunc
	pauses int
	held   []*Event                // until it is resumed
	timers map[chan time.Time]bool // that have yet to fire; guarded by the world's lock
}

// Alive reports whether the process has not been killed.
func (p *Process) Alive() bool { return p.Context.Err() == nil }

// Paused reports whether the process is stopped, as by SIGSTOP.
func (p *Process) Paused() bool { return p.pauses > 0 }

// Kill ends the process at once.
func (p *Process) Kill() {
	if p.Alive() {
		p.EndedAt = p.world.Now()
		p.cancel()
		p.world.mu.Lock()
		defer p.world.mu.Unlock()
		for fired := range p.timers { // its goroutines must still come to an end
			close(fired)
		}
		p.world.Wake()
	}
}

// Pause keeps timers and messages from the process until the returned function is called. They then
// reach it in any order.
func (p *Process) Pause() (resume func()) {
	p.pauses++
	return func() {
		p.pauses--
		held := p.held
		p.held = nil
		for _, e := range held {
			p.In(p.world.Dice(e.key.Plus(uint64(e.at))).Between(1, time.Millisecond), e.key, e.run)
		}
	}
}

// In schedules an event of the process. It is put off while the process is paused, and dropped if that has ended.
func (p *Process) In(d time.Duration, key Key, run func()) *Event {
	return p.world.After(d, key, func() {
		switch {
		case !p.Alive():
		case p.Paused():
			p.held = append(p.held, &Event{at: p.world.Now(), key: key, run: run})
		default:
			run()
		}
	})
}

// Go starts a goroutine of the process, from an event.
func (p *Process) Go(run func()) {
	p.world.Wake()
	go func() {
		defer func() {
			if problem := recover(); problem != nil {
				p.world.Panicked(fmt.Errorf("%s panics: %v\n%s", p.Name, problem, debug.Stack()))
			}
		}()
		run()
	}()
}

// After implements port.Clock.
func (p *Process) After(d time.Duration) <-chan time.Time {
	fired := make(chan time.Time, 1)
	p.world.mu.Lock()
	alive := p.Alive()
	p.timers[fired] = true
	p.world.mu.Unlock()
	if !alive {
		return time.After(d)
	}
	p.In(p.TrueDuration(d)+1, p.Key, func() {
		p.world.mu.Lock()
		defer p.world.mu.Unlock()
		delete(p.timers, fired)
		fired <- p.Monotonic()
		p.world.Wake()
	})
	return fired
}

// WithTimeout implements port.Clock.
func (p *Process) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, expire, cancel := memory.Expirable(ctx)
	timer := p.In(p.TrueDuration(d)+2, p.Key.Plus(2), func() {
		expire()
		p.world.Wake()
	})
	stop := context.AfterFunc(p.Context, cancel)
	return ctx, func() {
		timer.Cancel()
		stop()
		cancel()
	}
}
