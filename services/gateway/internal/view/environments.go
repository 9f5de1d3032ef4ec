package view

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// countEnvironment must see an event before the state does, which forgets a job as it ends.
func (v *View) countEnvironment(e event.Event) {
	switch e := e.(type) {
	case event.JobSubmitted:
		if key := e.Spec.Environment.Key; key != "" {
			v.environments[key] += max(1, e.Place.Size) // only the first of an array names it
		}
	case event.JobEnded:
		if j := v.state.Job(e.Job); j != nil && j.Environment.Key != "" {
			v.environments[j.Environment.Key]--
			if v.environments[j.Environment.Key] == 0 {
				delete(v.environments, j.Environment.Key)
			}
		}
	}
}

// Needs reports whether a job that has not ended has the values under a key.
func (v *View) Needs(key work.EnvironmentKey) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.environments[key] > 0
}
