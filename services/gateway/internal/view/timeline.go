package view

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// maxMilestones bounds a timeline, which then keeps every second one.
const maxMilestones = 1 << 16

// A Timeline finds a time in the log. A commit may be earlier than one before it, which another
// service wrote, so no search of the log itself would be exact. The latest time so far never falls.
type Timeline struct {
	*Cursor
	latest     time.Time
	stride     uint64
	milestones []time.Time // latest, after each stride of commits
}

func (v *Timeline) observe(position uint64, at time.Time) {
	v.latest = unit.Later(v.latest, at)
	if position%v.stride != 0 {
		return
	}
	v.milestones = append(v.milestones, v.latest)
	if len(v.milestones) == maxMilestones {
		for i := range maxMilestones / 2 {
			v.milestones[i] = v.milestones[2*i+1]
		}
		v.milestones, v.stride = v.milestones[:maxMilestones/2], 2*v.stride
	}
}

// Before returns a position up to which every commit is earlier than a time, and which is not far
// short of the first that is not.
func (v *Timeline) Before(t time.Time) uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	passed, _ := slices.BinarySearchFunc(v.milestones, t, time.Time.Compare)
	return uint64(passed) * v.stride
}
