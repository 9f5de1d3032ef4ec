package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeClusterEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.ConfigApplied:
		return &ebbv1.Event{Kind: &ebbv1.Event_ConfigApplied{ConfigApplied: &ebbv1.ConfigApplied{
			Revision: e.Revision,
			Config:   EncodeConfig(e.Config),
			Actor:    e.Actor,
			Reason:   e.Reason,
			Changes:  e.Changes,

			RestartsSpending: e.RestartsSpending,
		}}}
	case event.NodeJoined:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_NodeJoined{NodeJoined: &ebbv1.NodeJoined{Inventory: EncodeInventory(e.Inventory)}},
		}
	case event.NodeTraitsChanged:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeTraitsChanged{NodeTraitsChanged: &ebbv1.NodeTraitsChanged{
			Node: string(e.Node), Traits: encodeTraits(e.Traits),
		}}}
	case event.NodeWithdrawn:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeWithdrawn{NodeWithdrawn: &ebbv1.NodeWithdrawn{
			Node:              string(e.Node),
			Reason:            e.Reason,
			LastHeartbeatTime: EncodeTime(e.LastHeartbeat),
		}}}
	case event.NodeLost:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeLost{NodeLost: &ebbv1.NodeLost{
			Node: string(e.Node), LastHeartbeatTime: EncodeTime(e.LastHeartbeat), Actor: e.Actor,
		}}}
	case event.NodeResized:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeResized{NodeResized: &ebbv1.NodeResized{
			Node: string(e.Node), CpuMillis: int64(e.CPUs), MemoryBytes: int64(e.Memory),
		}}}
	case event.NodeRemoved:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_NodeRemoved{NodeRemoved: &ebbv1.NodeRemoved{Node: string(e.Node), Actor: e.Actor}},
		}
	case event.NodeReturned:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeReturned{NodeReturned: &ebbv1.NodeReturned{Node: string(e.Node)}}}
	case event.DemandSampled:
		return &ebbv1.Event{Kind: &ebbv1.Event_DemandSampled{DemandSampled: &ebbv1.DemandSampled{
			Pool:              string(e.Pool),
			CapacityGpuMillis: int64(e.Capacity),
			LevelGpuMillis:    int64(e.Level),
			PeakGpuMillis:     int64(e.Peak),
			Organizations:     Each(e.Organizations, encodeDemand),
			LongestSpotWait:   EncodeDuration(e.LongestSpotWait),
		}}}
	}
	return nil
}

func decodeClusterEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_ConfigApplied:
		e := kind.ConfigApplied
		return event.ConfigApplied{
			Revision: e.GetRevision(),
			Config:   DecodeConfig(e.GetConfig()),
			Actor:    e.GetActor(),
			Reason:   e.GetReason(),
			Changes:  e.GetChanges(),

			RestartsSpending: e.GetRestartsSpending(),
		}
	case *ebbv1.Event_NodeJoined:
		e := kind.NodeJoined
		return event.NodeJoined{Inventory: DecodeInventory(e.GetInventory())}
	case *ebbv1.Event_NodeTraitsChanged:
		e := kind.NodeTraitsChanged
		return event.NodeTraitsChanged{Node: work.NodeName(e.GetNode()), Traits: decodeTraits(e.GetTraits())}
	case *ebbv1.Event_NodeWithdrawn:
		e := kind.NodeWithdrawn
		return event.NodeWithdrawn{
			Node:          work.NodeName(e.GetNode()),
			Reason:        e.GetReason(),
			LastHeartbeat: DecodeTime(e.GetLastHeartbeatTime()),
		}
	case *ebbv1.Event_NodeLost:
		e := kind.NodeLost
		return event.NodeLost{
			Node:          work.NodeName(e.GetNode()),
			LastHeartbeat: DecodeTime(e.GetLastHeartbeatTime()),
			Actor:         e.GetActor(),
		}
	case *ebbv1.Event_NodeResized:
		e := kind.NodeResized
		return event.NodeResized{
			Node: work.NodeName(e.GetNode()), CPUs: unit.CPUs(e.GetCpuMillis()), Memory: unit.Bytes(e.GetMemoryBytes()),
		}
	case *ebbv1.Event_NodeRemoved:
		e := kind.NodeRemoved
		return event.NodeRemoved{Node: work.NodeName(e.GetNode()), Actor: e.GetActor()}
	case *ebbv1.Event_NodeReturned:
		e := kind.NodeReturned
		return event.NodeReturned{Node: work.NodeName(e.GetNode())}
	case *ebbv1.Event_DemandSampled:
		e := kind.DemandSampled
		return event.DemandSampled{
			Pool:            work.Pool(e.GetPool()),
			Capacity:        unit.GPUs(e.GetCapacityGpuMillis()),
			Level:           unit.GPUs(e.GetLevelGpuMillis()),
			Peak:            unit.GPUs(e.GetPeakGpuMillis()),
			Organizations:   Each(e.GetOrganizations(), decodeDemand),
			LongestSpotWait: e.GetLongestSpotWait().AsDuration(),
		}
	}
	return nil
}

// EncodeInventory returns the protobuf form of an inventory.
func EncodeInventory(i work.Inventory) *ebbv1.Inventory {
	return &ebbv1.Inventory{
		Node:        string(i.Node),
		AgentId:     i.AgentID,
		GpuModel:    string(i.Pool),
		GpuUuids:    i.Devices,
		CpuMillis:   int64(i.CPUs),
		MemoryBytes: int64(i.Memory),
		Traits:      encodeTraits(i.Traits),
	}
}

// DecodeInventory returns the plain form of an inventory.
func DecodeInventory(i *ebbv1.Inventory) work.Inventory {
	return work.Inventory{
		Node:    work.NodeName(i.GetNode()),
		AgentID: i.GetAgentId(),
		Pool:    work.Pool(i.GetGpuModel()),
		Devices: i.GetGpuUuids(),
		CPUs:    unit.CPUs(i.GetCpuMillis()),
		Memory:  unit.Bytes(i.GetMemoryBytes()),
		Traits:  decodeTraits(i.GetTraits()),
	}
}

func encodeDemand(d event.OrganizationDemand) *ebbv1.OrganizationDemand {
	return &ebbv1.OrganizationDemand{
		Organization:   uint32(d.Organization),
		LevelGpuMillis: int64(d.Level),
		PeakGpuMillis:  int64(d.Peak),
	}
}

func decodeDemand(d *ebbv1.OrganizationDemand) event.OrganizationDemand {
	return event.OrganizationDemand{
		Organization: work.BudgetID(d.GetOrganization()),
		Level:        unit.GPUs(d.GetLevelGpuMillis()),
		Peak:         unit.GPUs(d.GetPeakGpuMillis()),
	}
}
