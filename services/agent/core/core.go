// Package core makes a node's decisions. It has no clock, goroutines or I/O, so the real agent runs the same rules as
// the simulated nodes in the demo, the simulator and the tests.
//
// A [Reconciler] compares the workers that a node should have with the workers that it has. It returns a [Plan] for the
// caller to carry out, and the node's [Report]. It directs each worker by giving it a [Control].
//
// A [Supervisor] follows the Control of one worker, and decides when to freeze, thaw, signal and kill the worker. It
// does not need the Reconciler, so a lease still expires when the agent is dead. See lease.go.
package core

import "time"

// An Instant is a time since the machine started. Leases and notices are measured in instants, because nobody can
// set that clock. The zero Instant stands for no time at all.
type Instant time.Duration

// Add returns the instant that is d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns how long after another instant this one is.
func (i Instant) Sub(other Instant) time.Duration { return time.Duration(i - other) }

// Now is the present on both of a node's clocks.
type Now struct {
	Boot Instant
	Wall time.Time
	// BootID differs each time that the machine starts.
	BootID string
}

// WallTime returns what the wall clock shows at an instant, unless somebody sets it.
func (n Now) WallTime(at Instant) time.Time { return n.Wall.Add(at.Sub(n.Boot)) }
