// Package thrash detects when a pool is close to losing work to evictions faster than it can redo that work.
//
// Each eviction adds to the work that remains. In a nearly full pool, the extra work lengthens the queue, which causes
// more evictions. Only owner jobs count, because other jobs take no capacity away from them.
package thrash

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// memory is the mean age of what counts. It is longer than a slice, so that a small pool's one
	// eviction is not taken for a trend.
	memory = 12 * time.Hour
	// busy is the load, with the work that is done again, at which a pool has no room for more loss.
	busy = 0.8
	// minEvictions within the memory make a trend.
	minEvictions = 3
)

// A Gauge follows one pool. Its sums fade with age. The zero Gauge has seen nothing.
type Gauge struct {
	At                  time.Time
	Offered, Held, Lost float64 // GPU-hours
	Evictions           float64
}

// Sample takes the pool to have been as it is now since the last sample.
func (g *Gauge) Sample(at time.Time, pool *cluster.Pool) {
	if g.At.IsZero() {
		g.At = at
	}
	kept := math.Exp(-float64(at.Sub(g.At)) / float64(memory))
	fresh := time.Duration((1 - kept) * float64(memory))
	g.Offered = kept*g.Offered + pool.Capacity.Hours(fresh)
	g.Held = kept*g.Held + (pool.Claimed(work.HP) + pool.Claimed(work.Budgeted)).Hours(fresh)
	g.At, g.Lost, g.Evictions = at, kept*g.Lost, kept*g.Evictions
}

// Lose counts the eviction of a budgeted attempt.
func (g *Gauge) Lose(gpus unit.GPUs, redone time.Duration) {
	g.Lost += gpus.Hours(redone)
	g.Evictions++
}

// Regain takes back work that was counted as lost, and has been saved after all.
func (g *Gauge) Regain(gpus unit.GPUs, saved time.Duration) {
	g.Lost = max(0, g.Lost-gpus.Hours(saved))
}

// Verdict returns the event that backs preemption off in the pool, or resumes it, or nil.
// It resumes at half the limit, so that it does not flap.
func (g *Gauge) Verdict(pool *cluster.Pool, maxLostShare float64) event.Event {
	if g.Offered == 0 {
		return nil
	}
	// A young pool's loss is weighed against a whole memory, or its first evictions would set it off.
	load, lost := min(1, g.Held/g.Offered), min(1, g.Lost/max(g.Offered, pool.Capacity.Hours(memory)))
	switch backedOff := pool.MinSlice > 0; {
	case backedOff && (lost < maxLostShare/2 || maxLostShare == 1):
		return event.PreemptionResumed{Pool: pool.Name, LostShare: lost}
	case !backedOff && lost > maxLostShare && load >= busy && g.Evictions >= minEvictions:
		return event.PreemptionBackedOff{
			Pool: pool.Name, Load: load, LostShare: lost, MinSlice: minSlice(pool, maxLostShare),
		}
	}
	return nil
}

// minSlice is how long an attempt must run for an eviction to cost it that share, on average.
func minSlice(pool *cluster.Pool, lostShare float64) time.Duration {
	terms := pool.CostModel().Terms
	loss := terms.Interval()/2 + terms.Restart
	return max(time.Second, time.Duration(min(float64(loss)/lostShare, float64(unit.Day))).Round(time.Second))
}
