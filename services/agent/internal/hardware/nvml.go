//go:build linux && cgo

package hardware

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Library is NVML.
type Library = nvml.Interface

// Real returns the GPUs that a library knows of, or with nil the machine's. The library then stays
// open for as long as the process lives: a probe may be stuck in it, which makes shutting it down unsafe.
func Real(library Library) (GPUs, error) {
	if library == nil {
		library = nvml.New()
	}
	return discover(library)
}

type device struct {
	handle nvml.Device
	uuid   string
	model  work.Pool
	minor  int
	pci    nvml.PciInfo
}

func discover(library nvml.Interface) (GPUs, error) {
	// After a failed Init any other call kills the process, so its code is not even put into words.
	if code := library.Init(); code == nvml.ERROR_LIB_RM_VERSION_MISMATCH {
		return GPUs{}, fmt.Errorf("%w: the library and the kernel module differ in version", ErrOutOfReach)
	} else if code != nvml.SUCCESS {
		return GPUs{}, fmt.Errorf("%w (NVML code %d)", ErrNoDriver, int32(code))
	}

	count, code := library.DeviceGetCount()
	if code != nvml.SUCCESS {
		return GPUs{}, fmt.Errorf("count the GPUs: %w", code)
	}
	var gpus GPUs
	var devices []device
	for i := range count {
		if d, code := inspect(library, i); code == nvml.SUCCESS {
			devices = append(devices, d)
		} else {
			gpus.Unreadable++
		}
	}
	// Jobs get CUDA_DEVICE_ORDER=PCI_BUS_ID, which NVML's own order need not follow.
	slices.SortStableFunc(devices, func(a, b device) int {
		return cmp.Or(cmp.Compare(a.pci.Domain, b.pci.Domain), cmp.Compare(a.pci.Bus, b.pci.Bus),
			cmp.Compare(a.pci.Device, b.pci.Device))
	})
	for _, d := range devices {
		if d.model != devices[0].model {
			return GPUs{}, fmt.Errorf("this machine has GPUs of the models %s and %s, but a node must have one model",
				devices[0].model, d.model)
		}
		gpus.Model, gpus.UUIDs = d.model, append(gpus.UUIDs, d.uuid)
		gpus.Minors, gpus.Probes = append(gpus.Minors, d.minor), append(gpus.Probes, newProbe(library, d))
	}
	gpus.Islands, gpus.LinkTrouble = findIslands(devices)
	return gpus, nil
}

// findIslands asks about pairs of GPUs, not about links, whose far end may be a switch.
func findIslands(devices []device) (islands work.Islands, trouble error) {
	islands = work.FindIslands(len(devices), func(a, b int) bool {
		status, code := devices[a].handle.GetP2PStatus(devices[b].handle, nvml.P2P_CAPS_INDEX_NVLINK)
		if code != nvml.SUCCESS && code != nvml.ERROR_NOT_SUPPORTED && trouble == nil {
			trouble = fmt.Errorf("ask whether GPUs %d and %d are joined: NVML code %d", a, b, int32(code))
		}
		return code == nvml.SUCCESS && status == nvml.P2P_STATUS_OK
	})
	return islands, trouble
}

func inspect(library nvml.Interface, index int) (device, nvml.Return) {
	handle, code := library.DeviceGetHandleByIndex(index)
	if code != nvml.SUCCESS {
		return device{}, code
	}
	uuid, uuidCode := handle.GetUUID()
	name, nameCode := handle.GetName()
	minor, minorCode := handle.GetMinorNumber()
	if minorCode != nvml.SUCCESS {
		minor = NoMinor
	}
	pci, pciCode := handle.GetPciInfo()
	model := work.Pool(strings.Join(strings.Fields(strings.TrimPrefix(name, "NVIDIA ")), "-"))
	return device{handle, uuid, model, minor, pci}, cmp.Or(uuidCode, nameCode, pciCode)
}
