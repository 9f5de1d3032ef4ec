// Package queueing simulates a queue to estimate when its last job would start. It counts only GPUs, as if they were
// all on one node.
package queueing

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Waiter is a job that goes before the one in question.
type Waiter struct {
	GPUs unit.GPUs
	Runs time.Duration
	// Planned is whether later jobs may not pass it.
	Planned bool
}

// A Supply is the GPUs that come free, by how long from now. They may begin below zero.
type Supply struct {
	after btree.Map[time.Duration, unit.GPUs]
}

// Add lets some GPUs come free after a time.
func (s *Supply) Add(after time.Duration, gpus unit.GPUs) {
	if gpus != 0 {
		before, _ := s.after.Get(max(0, after))
		s.after.Set(max(0, after), before+gpus)
	}
}

// Wait returns how long a job waits for its GPUs behind some others, and whether it ever gets
// them. Whenever GPUs come free, each job in turn starts if it fits. It uses the supply up.
func (s *Supply) Wait(ahead []Waiter, gpus unit.GPUs) (time.Duration, bool) {
	ahead = slices.Clone(ahead)
	var free unit.GPUs
	for s.after.Len() > 0 {
		now, released, _ := s.after.PopMin()
		free += released
		passable := true
		ahead = slices.DeleteFunc(ahead, func(w Waiter) bool {
			if !passable || w.GPUs > free {
				passable = passable && !w.Planned
				return false
			}
			free -= w.GPUs
			s.Add(min(now+w.Runs, unit.MaxDuration), w.GPUs)
			return true
		})
		if passable && gpus <= free {
			return now, true
		}
	}
	return 0, false
}
