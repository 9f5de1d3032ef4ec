//go:build linux && cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"sync"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
)

// A machine is NVML's mock of eight GPUs, whose NVML order, PCI order and minor numbers all differ.
type machine struct {
	*server.Server
	mu    sync.Mutex
	cards [8]card // in PCI order
}

type card struct {
	vanished  bool
	xids      []uint64
	eccErrors uint64
	pids      []uint32
}

func uuidAt(bus int) string { return fmt.Sprint("GPU-on-bus-", bus) }

// newMachine keeps the GPU on bus N at a utilization of 10×(N+1)%, with N+1 GiB in use.
func newMachine() *machine {
	m := &machine{Server: dgxa100.New()}
	busOf := func(index int) int { return (index + 5) % 8 }
	for index, device := range m.Devices {
		m.fit(device.(*server.Device), busOf(index))
	}
	present := func() (devices []nvml.Device) {
		for index, device := range m.Devices {
			if !m.card(busOf(index)).vanished {
				devices = append(devices, device)
			}
		}
		return devices
	}
	m.DeviceGetCountFunc = func() (int, nvml.Return) { return len(present()), nvml.SUCCESS }
	m.DeviceGetHandleByIndexFunc = func(index int) (nvml.Device, nvml.Return) { return present()[index], nvml.SUCCESS }
	m.DeviceGetHandleByUUIDFunc = func(uuid string) (nvml.Device, nvml.Return) {
		for _, device := range present() {
			if device.(*server.Device).UUID == uuid {
				return device, nvml.SUCCESS
			}
		}
		return nil, nvml.ERROR_NOT_FOUND
	}
	m.EventSetCreateFunc = func() (nvml.EventSet, nvml.Return) { return &mock.EventSet{}, nvml.SUCCESS }
	return m
}

func (m *machine) fit(d *server.Device, bus int) {
	d.UUID, d.Minor = uuidAt(bus), 7-bus
	d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{Bus: uint32(bus)}, nvml.SUCCESS }
	d.GetP2PStatusFunc = func(nvml.Device, nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
		return nvml.P2P_STATUS_OK, nvml.SUCCESS
	}
	d.GetMemoryInfoFunc = func() (nvml.Memory, nvml.Return) {
		return nvml.Memory{Total: 40 << 30, Used: uint64(bus+1) << 30}, nvml.SUCCESS
	}
	d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) {
		return nvml.Utilization{Gpu: uint32(10 * (bus + 1))}, nvml.SUCCESS
	}
	d.GetTotalEccErrorsFunc = func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
		return m.card(bus).eccErrors, nvml.SUCCESS
	}
	d.GetProcessUtilizationFunc = func(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
		return nil, nvml.ERROR_NOT_FOUND
	}
	d.GetComputeRunningProcessesFunc = func() (infos []nvml.ProcessInfo, _ nvml.Return) {
		for _, pid := range m.card(bus).pids {
			infos = append(infos, nvml.ProcessInfo{Pid: pid})
		}
		return infos, nvml.SUCCESS
	}
	d.RegisterEventsFunc = func(_ uint64, set nvml.EventSet) nvml.Return {
		set.(*mock.EventSet).WaitFunc = func(uint32) (e nvml.EventData, code nvml.Return) {
			code = nvml.ERROR_TIMEOUT
			m.change(bus, func(c *card) {
				if len(c.xids) > 0 {
					e, code, c.xids = nvml.EventData{
						Device: d, EventType: nvml.EventTypeXidCriticalError, EventData: c.xids[0],
					}, nvml.SUCCESS, c.xids[1:]
				}
			})
			return e, code
		}
		return nvml.SUCCESS
	}
}

func (m *machine) card(bus int) card {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cards[bus]
}

func (m *machine) change(bus int, change func(*card)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.cards[bus])
}

// serve runs a real agent on a mock, as the node "far", and returns once placement has heard it.
func (c *cluster) serve(o agent.Options) (stop func()) {
	c.t.Helper()
	log := must(os.Create(c.path("far.log")))
	o.Dir, o.Name, o.Logger = c.path("far"), "far", slog.New(slog.NewTextHandler(log, nil))
	node := must(agent.Open(o))
	conn := must(client.Target{Server: c.url, Token: c.ebb("token", "create", "--node", "far")}.Dial())
	ctx, cancel := context.WithCancel(c.t.Context())
	heard, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- node.Run(ctx, ebbv1.NewAgentServiceClient(conn), sync.OnceFunc(func() { close(heard) }))
	}()
	select {
	case <-heard:
	case err := <-ended:
		c.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-ended, node.Close(), conn.Close(), log.Close()); err != nil {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) far() *ebbv1.Node {
	return decode[ebbv1.Node](c.t, c.ebb("node", "far", "-o", "json"))
}

func expectText(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%q is not in:\n%s", pattern, text)
		}
	}
}
