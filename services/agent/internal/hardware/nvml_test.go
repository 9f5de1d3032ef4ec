//go:build linux && cgo

package hardware

import (
	"errors"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
)

func TestGPUsAreListedInPCIOrder(t *testing.T) {
	machine := dgxa100.New()
	for i, d := range machine.Devices {
		d.(*server.Device).GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: uint32(100 - i)}, nvml.SUCCESS }
	}
	gpus, err := discover(machine)
	if err != nil || len(gpus.UUIDs) != 8 {
		t.Fatalf("got %v, %v", gpus, err)
	}
	if last, _ := machine.Devices[7].GetUUID(); gpus.UUIDs[0] != last || gpus.Model != "Mock-NVIDIA-A100-SXM4-40GB" {
		t.Errorf("got %v, want %s first", gpus, last)
	}
}

func TestNothingIsCalledAfterAFailedInit(t *testing.T) {
	// The mock panics on any call that it has no function for.
	_, err := discover(&mock.Interface{InitFunc: func() nvml.Return { return nvml.ERROR_DRIVER_NOT_LOADED }})
	if !errors.Is(err, ErrNoDriver) {
		t.Errorf("got %v", err)
	}
}
