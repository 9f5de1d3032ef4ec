package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/gpuwatch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// driverPatience allows for a driver that has to wake every GPU first.
const driverPatience = time.Minute

// realGPUs returns the machine's GPUs, together with any that it had before and has lost.
func (a *Agent) realGPUs(library hardware.Library) (hardware.GPUs, error) {
	file := record.File[hardware.Roster](filepath.Join(string(a.root), "gpus.json"))
	roster, _, err := file.Load()
	if _, missing := os.Stat(string(file)); errors.Is(missing, os.ErrNotExist) {
		roster = hardware.Roster{} // deleting the file is how an operator says that GPUs are gone for good
	} else if err != nil {
		return hardware.GPUs{}, fmt.Errorf("%w; delete it to have the agent list the GPUs afresh", err)
	}
	found, err := discover(library)
	if err != nil && (len(roster.UUIDs) == 0 || !errors.Is(err, hardware.ErrNoDriver)) {
		return found, err
	}
	if found.Unreadable > 0 {
		a.logger.Warn("the driver lists GPUs that it cannot describe", "count", found.Unreadable)
	}
	var standIn hardware.Probe
	if !errors.Is(err, hardware.ErrOutOfReach) {
		standIn = func() hardware.Reading { return hardware.Reading{Fault: hardware.Vanished} }
	}
	gpus := roster.Recall(found, standIn)
	if missing := len(gpus.UUIDs) - len(found.UUIDs); missing > 0 {
		a.logger.Warn("GPUs that this node had cannot be found, and get no work; if they are gone for good, delete the file",
			"count", missing, "file", string(file), "cause", err)
	}
	if err := file.StoreDurably(hardware.Roster{Model: gpus.Model, UUIDs: gpus.UUIDs, Islands: gpus.Islands}); err != nil {
		a.logger.Warn("the list of the node's GPUs could not be kept", "error", err)
	}
	return gpus, nil
}

// discover gives up on a driver that hangs.
func discover(library hardware.Library) (hardware.GPUs, error) {
	var gpus hardware.GPUs
	done := make(chan error, 1)
	go func() {
		var err error
		gpus, err = hardware.Real(library)
		done <- err
	}()
	select {
	case err := <-done:
		return gpus, err
	case <-time.After(driverPatience):
		return hardware.GPUs{}, fmt.Errorf("%w: it did not answer within %s", hardware.ErrOutOfReach, driverPatience)
	}
}

// watchGPUs lasts until the agent is closed. It knows from the start the workers that outlived the last agent.
func (a *Agent) watchGPUs(gpus hardware.GPUs) error {
	dirs, err := a.root.List()
	if err != nil {
		return err
	}
	var workers []gpuwatch.Worker
	for id, dir := range dirs {
		workers = append(workers, watched(id, dir, nil))
	}
	ctx, stop := context.WithCancel(context.Background())
	a.gpus, a.stopWatching, a.gpusUnreadable = gpuwatch.Start(ctx, gpus.Probes, workers), stop, gpus.Unreadable > 0
	return nil
}

func watched(id work.WorkerID, dir workerdir.Dir, devices []int) gpuwatch.Worker {
	return gpuwatch.Worker{ID: id, Devices: devices, Owns: func(pid int) bool { return owns(dir, pid) }}
}

// owns reports whether a process is a worker's: a descendant of its supervisor.
func owns(dir workerdir.Dir, pid int) bool { return process.Under(pid, string(dir)) }

// uuidsOf lists some of the node's devices. An order from before its inventory changed may name others.
func (a *Agent) uuidsOf(devices []uint32) string {
	var uuids []string
	for _, device := range codec.DecodeDevices(devices) {
		if device < len(a.Inventory.Devices) {
			uuids = append(uuids, a.Inventory.Devices[device])
		}
	}
	return strings.Join(uuids, ",")
}

// indicesHold reports whether CUDA numbers the GPUs as the inventory does. It may skip one that is sick.
func (a *Agent) indicesHold() bool { return !a.gpusUnreadable && !a.gpus.AnyFault() }
