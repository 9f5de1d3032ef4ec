package wire

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

func encodeDrainEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.NodeDrainOrdered:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeDrainOrdered{NodeDrainOrdered: &ebbv1.NodeDrainOrdered{
			Node:         string(e.Node),
			BeginTime:    EncodeTime(e.BeginsAt),
			DeadlineTime: EncodeTime(e.Deadline),
			Actor:        e.Actor,
			Reason:       e.Reason,
		}}}
	case event.NodeDrainBegan:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeDrainBegan{NodeDrainBegan: &ebbv1.NodeDrainBegan{Node: string(e.Node)}}}
	case event.NodeResumed:
		return &ebbv1.Event{Kind: &ebbv1.Event_NodeResumed{NodeResumed: &ebbv1.NodeResumed{Node: string(e.Node), Actor: e.Actor}}}
	}
	return nil
}

func decodeDrainEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_NodeDrainOrdered:
		e := kind.NodeDrainOrdered
		return event.NodeDrainOrdered{
			Node:     work.NodeName(e.GetNode()),
			BeginsAt: DecodeTime(e.GetBeginTime()),
			Deadline: DecodeTime(e.GetDeadlineTime()),
			Actor:    e.GetActor(),
			Reason:   e.GetReason(),
		}
	case *ebbv1.Event_NodeDrainBegan:
		return event.NodeDrainBegan{Node: work.NodeName(kind.NodeDrainBegan.GetNode())}
	case *ebbv1.Event_NodeResumed:
		return event.NodeResumed{Node: work.NodeName(kind.NodeResumed.GetNode()), Actor: kind.NodeResumed.GetActor()}
	}
	return nil
}
