package rig

import (
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
)

// Reload replaces each service with a new one that is restored from its snapshot.
func (r *Rig) Reload() error {
	old := append([]shell.Service{r.Placement}, r.others...)
	r.startServices()
	for i, service := range append([]shell.Service{r.Placement}, r.others...) {
		data, err := old[i].MarshalBinary()
		if err != nil {
			return err
		}
		if err := service.UnmarshalBinary(data); err != nil {
			return err
		}
	}
	return nil
}
