package memory

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"
)

// A Clock is a machine's clock that moves only when it is told to.
type Clock struct {
	mu      sync.Mutex
	boot    time.Time // by the wall clock
	elapsed time.Duration
	timers  []*timer // in the order in which they fire
}

type timer struct {
	at   time.Duration
	fire func()
}

// NewClock returns the clock of a machine that has just started, at a date and time.
func NewClock(wall time.Time) *Clock { return &Clock{boot: wall} }

// Wall implements port.Clock.
func (c *Clock) Wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.boot.Add(c.elapsed)
}

// SetWall sets the date and time. No timer notices.
func (c *Clock) SetWall(wall time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.boot = wall.Add(-c.elapsed)
}

// SinceBoot implements port.Clock.
func (c *Clock) SinceBoot() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.elapsed
}

// Monotonic implements port.Clock.
func (c *Clock) Monotonic() time.Time { return time.Unix(0, 0).Add(c.SinceBoot()) }

// After implements port.Clock.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	fired := make(chan time.Time, 1)
	c.schedule(d, func() { fired <- c.Monotonic() })
	return fired
}

// WithTimeout implements port.Clock.
func (c *Clock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, expire, cancel := Expirable(ctx)
	t := c.schedule(d, expire)
	return ctx, func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.timers = slices.DeleteFunc(c.timers, func(other *timer) bool { return other == t })
	}
}

// Expirable returns a context that times out when expire is called.
func Expirable(parent context.Context) (_ context.Context, expire func(), _ context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return timeoutContext{ctx}, func() { cancel(context.DeadlineExceeded) }, func() { cancel(nil) }
}

// A timeoutContext reports a timeout as the standard library's contexts do.
type timeoutContext struct{ context.Context }

func (c timeoutContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

func (c *Clock) schedule(d time.Duration, fire func()) *timer {
	if d <= 0 {
		fire()
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &timer{at: c.elapsed + d, fire: fire}
	c.timers = slices.Insert(c.timers, c.dueBy(t.at), t)
	return t
}

// dueBy returns how many timers fire no later than a time since boot.
func (c *Clock) dueBy(at time.Duration) int {
	return sort.Search(len(c.timers), func(i int) bool { return c.timers[i].at > at })
}

// UntilNextTimer returns how far the clock must advance for a timer to fire, and false if no timer is set.
func (c *Clock) UntilNextTimer() (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.timers) == 0 {
		return 0, false
	}
	return c.timers[0].at - c.elapsed, true
}

// Advance lets time pass, and then fires the timers that are due, earliest first.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	c.elapsed += d
	n := c.dueBy(c.elapsed)
	due := slices.Clone(c.timers[:n])
	c.timers = slices.Delete(c.timers, 0, n)
	c.mu.Unlock()
	for _, t := range due {
		t.fire()
	}
}
