package view

import (
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A gpuHistory has the GPUs that each node has had, oldest first. It turns a slot's indices into UUIDs.
type gpuHistory map[work.NodeName][]gpuSet

type gpuSet struct {
	since time.Time
	uuids []string
}

func (h gpuHistory) note(at time.Time, inventory work.Inventory) {
	if past := h[inventory.Node]; len(past) == 0 || !slices.Equal(past[len(past)-1].uuids, inventory.Devices) {
		h[inventory.Node] = append(past, gpuSet{at, inventory.Devices})
	}
}

// addUUIDs gives an attempt's workers the UUIDs that their devices had when it was placed.
func (h gpuHistory) addUUIDs(a *ebbv1.Attempt) {
	for _, w := range a.GetWorkers() {
		var uuids []string
		for _, set := range h[work.NodeName(w.GetNode())] {
			if !set.since.After(a.GetPlaceTime().AsTime()) {
				uuids = set.uuids
			}
		}
		for _, device := range w.GetDevices() {
			if int(device) < len(uuids) {
				w.GpuUuids = append(w.GpuUuids, uuids[device])
			}
		}
	}
}
