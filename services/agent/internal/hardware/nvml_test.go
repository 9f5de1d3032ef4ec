//go:build linux && cgo

package hardware

import (
	"errors"
	"fmt"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
)

// A wiring is NVML's answer on whether two GPUs, known by their place on the bus, are joined.
type wiring func(a, b int) (nvml.GpuP2PStatus, nvml.Return)

func joinedIf(joined func(a, b int) bool) wiring {
	return func(a, b int) (nvml.GpuP2PStatus, nvml.Return) {
		if joined(a, b) {
			return nvml.P2P_STATUS_OK, nvml.SUCCESS
		}
		return nvml.P2P_STATUS_NOT_SUPPORTED, nvml.SUCCESS
	}
}

var switched = joinedIf(func(int, int) bool { return true })

// backwards returns a machine of eight GPUs, which NVML lists against the order of the bus.
func backwards(links wiring) *server.Server {
	machine := dgxa100.New()
	for i, d := range machine.Devices {
		d := d.(*server.Device)
		d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: uint32(7 - i)}, nvml.SUCCESS }
		d.GetP2PStatusFunc = func(other nvml.Device, capability nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
			if capability != nvml.P2P_CAPS_INDEX_NVLINK {
				return nvml.P2P_STATUS_OK, nvml.SUCCESS
			}
			return links(7-i, 7-other.(*server.Device).Index)
		}
	}
	return machine
}

func TestIslandsAreFound(t *testing.T) {
	// A failed query leaves the status at zero, which reads as OK.
	failing := func(code nvml.Return) wiring {
		return func(int, int) (nvml.GpuP2PStatus, nvml.Return) { return nvml.P2P_STATUS_OK, code }
	}
	for name, test := range map[string]struct {
		links   wiring
		want    string
		trouble bool
	}{
		"a switch": {links: switched, want: "[[0 1 2 3 4 5 6 7]]"},
		"one bridge": {
			links: joinedIf(func(a, b int) bool { return a+b == 1 }), want: "[[0 1] [2] [3] [4] [5] [6] [7]]",
		},
		"a cube mesh": {
			links: joinedIf(func(a, b int) bool { return a/4 == b/4 || a%4 == b%4 }), want: "[[0 1 2 3] [4 5 6 7]]",
		},
		"no links":      {links: joinedIf(func(int, int) bool { return false }), want: "[]"},
		"not supported": {links: failing(nvml.ERROR_NOT_SUPPORTED), want: "[]"},
		"a failure":     {links: failing(nvml.ERROR_UNKNOWN), want: "[]", trouble: true},
	} {
		gpus, err := discover(backwards(test.links))
		if err != nil || len(gpus.UUIDs) != 8 || fmt.Sprint(gpus.Islands) != test.want ||
			(gpus.LinkTrouble != nil) != test.trouble {
			t.Errorf("%s: got %v, %v, want the islands %s", name, gpus, err, test.want)
		}
	}
}

func TestGPUsAreListedInPCIOrder(t *testing.T) {
	machine := backwards(switched)
	gpus, err := discover(machine)
	if err != nil || len(gpus.UUIDs) != 8 {
		t.Fatalf("got %v, %v", gpus, err)
	}
	if last, _ := machine.Devices[7].GetUUID(); gpus.UUIDs[0] != last || gpus.Model != "Mock-NVIDIA-A100-SXM4-40GB" {
		t.Errorf("got %v, want %s first", gpus, last)
	}
	if minors := fmt.Sprint(gpus.Minors); minors != "[7 6 5 4 3 2 1 0]" {
		t.Errorf("the minor numbers are %s", minors)
	}
}

func TestNothingIsCalledAfterAFailedInit(t *testing.T) {
	// The mock panics on any call that it has no function for.
	_, err := discover(&mock.Interface{InitFunc: func() nvml.Return { return nvml.ERROR_DRIVER_NOT_LOADED }})
	if !errors.Is(err, ErrNoDriver) {
		t.Errorf("got %v", err)
	}
}
