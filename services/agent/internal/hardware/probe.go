//go:build linux && cgo

package hardware

import (
	"fmt"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// fatalXids are the errors after which a GPU needs a reset or a repair. Those that a program can
// cause by itself, such as 13, 31, 43, 45 and 109, are not among them, or any user could drain a node.
var fatalXids = map[uint64]string{
	46:  "the GPU stopped processing",
	48:  "a double-bit ECC error",
	62:  "a micro-controller halted",
	64:  "bad memory could not be remapped",
	74:  "an NVLink error",
	79:  "it has fallen off the bus",
	95:  "an uncontained memory error",
	119: "its firmware does not answer",
	120: "a firmware error",
	140: "an unrecovered ECC error",
	143: "it could not be initialized",
}

// maxEvents bounds how many Xid errors one reading takes in. The rest wait for the next.
const maxEvents = 1024

type probe struct {
	device
	library    nvml.Interface
	events     nvml.EventSet // of this GPU alone; nil if it cannot report Xid errors
	registered bool
	xidFault   string // an Xid error is told only once
	sampledAt  uint64 // the last sample of a process's utilization, by the driver's clock
}

func newProbe(library nvml.Interface, d device) Probe {
	return (&probe{device: d, library: library}).read
}

func (p *probe) read() Reading {
	if fault := p.xid(); fault != "" {
		return Reading{Fault: fault}
	}
	// This lookup answers GPU_IS_LOST if any GPU is, so only the handle's own answer counts for that.
	_, lookup := p.library.DeviceGetHandleByUUID(p.uuid)
	memory, code := p.handle.GetMemoryInfo()
	switch {
	case lookup == nvml.ERROR_NOT_FOUND || code == nvml.ERROR_GPU_IS_LOST:
		return Reading{Fault: Vanished}
	case code == nvml.ERROR_RESET_REQUIRED:
		return Reading{Fault: "it needs a reset"}
	}
	if count, code := p.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC); code == nvml.SUCCESS && count > 0 {
		return Reading{Fault: fmt.Sprint("uncorrectable ECC errors: ", count)}
	}
	r := Reading{
		Utilization: Unknown, Used: bytesOf(memory.Used), Total: bytesOf(memory.Total), Processes: p.processes(),
	}
	if rates, code := p.handle.GetUtilizationRates(); code == nvml.SUCCESS {
		r.Utilization = Percent(rates.Gpu)
	}
	return r
}

// xid returns the first fatal Xid error that the GPU has had since the first reading.
func (p *probe) xid() string {
	if !p.registered {
		p.register()
	}
	for i := 0; p.events != nil && p.xidFault == "" && i < maxEvents; i++ {
		e, code := p.events.Wait(0)
		if code != nvml.SUCCESS {
			break
		}
		if meaning, fatal := fatalXids[e.EventData]; fatal && e.EventType == nvml.EventTypeXidCriticalError {
			p.xidFault = fmt.Sprintf("Xid %d, %s", e.EventData, meaning)
		}
	}
	return p.xidFault
}

// register is tried again at each reading, unless the GPU does not support it.
func (p *probe) register() {
	events, code := p.library.EventSetCreate()
	if code != nvml.SUCCESS {
		return
	}
	code = p.handle.RegisterEvents(nvml.EventTypeXidCriticalError, events)
	p.registered = code == nvml.SUCCESS || code == nvml.ERROR_NOT_SUPPORTED
	if code == nvml.SUCCESS {
		p.events = events
	} else {
		_ = events.Free() // it is of no use either way
	}
}

func (p *probe) processes() (processes []Process) {
	infos, code := p.handle.GetComputeRunningProcesses()
	if code != nvml.SUCCESS || len(infos) == 0 {
		return nil
	}
	busy, known := p.utilizationByProcess()
	for _, info := range infos {
		process := Process{PID: int(info.Pid), Utilization: Unknown, Used: bytesOf(info.UsedGpuMemory)}
		if known {
			process.Utilization = busy[info.Pid]
		}
		processes = append(processes, process)
	}
	return processes
}

// utilizationByProcess returns each one's highest since the last reading. One that did nothing has no sample.
func (p *probe) utilizationByProcess() (busy map[uint32]Percent, known bool) {
	samples, code := p.handle.GetProcessUtilization(p.sampledAt)
	if code != nvml.SUCCESS {
		return nil, code == nvml.ERROR_NOT_FOUND
	}
	busy = map[uint32]Percent{}
	for _, sample := range samples {
		busy[sample.Pid], p.sampledAt = max(busy[sample.Pid], Percent(sample.SmUtil)),
			max(p.sampledAt, sample.TimeStamp)
	}
	return busy, true
}

// bytesOf reads as none the value with all bits set, by which NVML says that it does not know.
func bytesOf(n uint64) unit.Bytes {
	if n > math.MaxInt64 {
		return 0
	}
	return unit.Bytes(n)
}
