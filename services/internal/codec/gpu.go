package codec

import (
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeGPUEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.GPUFaulted:
		return &ebbv1.Event{Kind: &ebbv1.Event_GpuFaulted{GpuFaulted: &ebbv1.GpuFaulted{
			Node: string(e.Node), Index: uint32(e.Index), Uuid: e.UUID, Fault: e.Fault,
		}}}
	case event.GPURecovered:
		return &ebbv1.Event{Kind: &ebbv1.Event_GpuRecovered{GpuRecovered: &ebbv1.GpuRecovered{
			Node: string(e.Node), Index: uint32(e.Index), Uuid: e.UUID,
		}}}
	case event.GPUWithheld:
		return &ebbv1.Event{Kind: &ebbv1.Event_GpuWithheld{GpuWithheld: &ebbv1.GpuWithheld{
			Node: string(e.Node), Index: uint32(e.Index), Uuid: e.UUID, WithheldBy: e.By,
		}}}
	case event.GPUReleased:
		return &ebbv1.Event{Kind: &ebbv1.Event_GpuReleased{GpuReleased: &ebbv1.GpuReleased{
			Node: string(e.Node), Index: uint32(e.Index), Uuid: e.UUID,
		}}}
	}
	return nil
}

func decodeGPUEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_GpuFaulted:
		return event.GPUFaulted{GPU: decodeGPU(kind.GpuFaulted), Fault: kind.GpuFaulted.GetFault()}
	case *ebbv1.Event_GpuRecovered:
		return event.GPURecovered{GPU: decodeGPU(kind.GpuRecovered)}
	case *ebbv1.Event_GpuWithheld:
		return event.GPUWithheld{GPU: decodeGPU(kind.GpuWithheld), By: kind.GpuWithheld.GetWithheldBy()}
	case *ebbv1.Event_GpuReleased:
		return event.GPUReleased{GPU: decodeGPU(kind.GpuReleased)}
	}
	return nil
}

type gpuEvent interface {
	GetNode() string
	GetIndex() uint32
	GetUuid() string
}

func decodeGPU(e gpuEvent) work.GPU {
	return work.GPU{Node: work.NodeName(e.GetNode()), Index: int(e.GetIndex()), UUID: e.GetUuid()}
}

// maxCondition bounds what a node can have written into the log about one GPU.
const maxCondition = 128

// DecodeCondition returns what an agent finds wrong with a GPU.
func DecodeCondition(r *ebbv1.GpuReport) work.Condition {
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxCondition)], "") }
	return work.Condition{Fault: cut(r.GetFault()), WithheldBy: cut(r.GetWithheldBy())}
}

// SumLoads adds up the memory of some loads. Its utilization is their mean, if each has one.
func SumLoads(loads []*ebbv1.GpuLoad) *ebbv1.GpuLoad {
	sum := &ebbv1.GpuLoad{}
	percent, known := 0.0, len(loads) > 0
	for _, load := range loads {
		sum.UsedMemoryBytes += load.GetUsedMemoryBytes()
		sum.TotalMemoryBytes += load.GetTotalMemoryBytes()
		percent, known = percent+load.GetUtilizationPercent(), known && load != nil && load.UtilizationPercent != nil
	}
	if known {
		sum.UtilizationPercent = new(percent / float64(len(loads)))
	}
	return sum
}
