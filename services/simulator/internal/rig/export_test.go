package rig

import "github.com/ebb-scheduler/ebb/services/internal/domain/event"

// States returns what each service has folded.
func (r *Rig) States() []event.Folder {
	states := []event.Folder{r.Placement.Folded()}
	for _, service := range r.others {
		states = append(states, service.Folded())
	}
	return states
}
