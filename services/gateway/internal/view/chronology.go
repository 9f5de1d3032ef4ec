package view

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// maxMilestones bounds a chronology, which then keeps every second one.
const maxMilestones = 1 << 16

// A chronology finds a time in the log. A commit may be earlier than one before it, which another
// service wrote, so no search of the log itself would be exact. The latest time so far never falls.
type chronology struct {
	latest     time.Time
	stride     uint64
	milestones []time.Time // latest, after each stride of commits
}

func (c *chronology) observe(position uint64, at time.Time) {
	c.latest = unit.Later(c.latest, at)
	if position%c.stride != 0 {
		return
	}
	c.milestones = append(c.milestones, c.latest)
	if len(c.milestones) == maxMilestones {
		for i := range maxMilestones / 2 {
			c.milestones[i] = c.milestones[2*i+1]
		}
		c.milestones, c.stride = c.milestones[:maxMilestones/2], 2*c.stride
	}
}

func (c *chronology) before(t time.Time) uint64 {
	passed, _ := slices.BinarySearchFunc(c.milestones, t, time.Time.Compare)
	return uint64(passed) * c.stride
}

// Before returns a position up to which every commit is earlier than a time, and which is not far
// short of the first that is not.
func (v *View) Before(t time.Time) uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.chronology.before(t)
}
