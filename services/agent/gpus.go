package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/gpuwatch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// driverPatience allows for a driver that has to wake every GPU first.
const driverPatience = time.Minute

// findGPUs returns the GPUs that the node offers, which may be pretend ones.
func findGPUs(o Options, root workerdir.Root, node work.NodeName) (hardware.GPUs, error) {
	if o.FakeGPUs != nil {
		return hardware.Fake(node, *o.FakeGPUs, o.FakeNVLink), nil
	}
	gpus, err := realGPUs(o.NVML, root, o.Logger)
	if len(gpus.UUIDs) > 0 || (err != nil && !errors.Is(err, hardware.ErrNoDriver)) {
		return gpus, err
	}
	offer := "its CPUs alone"
	if o.FakeGPUsIfNone > 0 {
		offer = fmt.Sprintf("%d pretend ones; --fake-gpus sets the number", o.FakeGPUsIfNone)
	}
	o.Logger.Info("no GPU was found, so this node offers "+offer, "cause", err)
	return hardware.Fake(node, o.FakeGPUsIfNone, o.FakeNVLink), nil
}

// realGPUs returns the machine's GPUs, together with any that it had before and has lost.
func realGPUs(library hardware.Library, root workerdir.Root, logger *slog.Logger) (hardware.GPUs, error) {
	file := record.File[hardware.Roster](filepath.Join(string(root), "gpus.json"))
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
		logger.Warn("the driver lists GPUs that it cannot describe", "count", found.Unreadable)
	}
	var standIn hardware.Probe
	if !errors.Is(err, hardware.ErrOutOfReach) {
		standIn = func() hardware.Reading { return hardware.Reading{Fault: hardware.Vanished} }
	}
	gpus := roster.Recall(found, standIn)
	if missing := len(gpus.UUIDs) - len(found.UUIDs); missing > 0 {
		logger.Warn(
			"GPUs that this node had cannot be found, and get no work; if they are gone for good, delete the file",
			"count", missing, "file", string(file), "cause", err)
	}
	if err := file.StoreDurably(hardware.Roster{Model: gpus.Model, UUIDs: gpus.UUIDs, Islands: gpus.Islands}); err != nil {
		logger.Warn("the list of the node's GPUs could not be kept", "error", err)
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

// watchGPUs lasts until the context ends. It knows from the start the workers that outlived the last agent.
func watchGPUs(ctx context.Context, root workerdir.Root, gpus hardware.GPUs) (*gpuwatch.Watch, error) {
	dirs, err := root.List()
	if err != nil {
		return nil, err
	}
	var workers []gpuwatch.Worker
	for id, dir := range dirs {
		workers = append(workers, watched(id, dir, nil))
	}
	return gpuwatch.Start(ctx, gpus.Probes, workers), nil
}

func watched(id work.WorkerID, dir workerdir.Dir, devices []int) gpuwatch.Worker {
	return gpuwatch.Worker{ID: id, Devices: devices, Owns: func(pid int) bool { return owns(dir, pid) }}
}

// owns reports whether a process is a worker's: a descendant of its supervisor.
func owns(dir workerdir.Dir, pid int) bool { return process.Under(pid, string(dir)) }
