package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeSweepEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.JobDeferred:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobDeferred{JobDeferred: &ebbv1.JobDeferred{Job: uint64(e.Job)}}}
	case event.JobAdmitted:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobAdmitted{JobAdmitted: &ebbv1.JobAdmitted{Job: uint64(e.Job)}}}
	case event.JobPaused:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobPaused{JobPaused: &ebbv1.JobPaused{
			Job: uint64(e.Job), Actor: e.Actor, Binding: e.Binding, Disallowed: e.Disallowed,
		}}}
	case event.JobResumed:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobResumed{JobResumed: &ebbv1.JobResumed{
			Job: uint64(e.Job), Actor: e.Actor,
		}}}
	case event.JobUpdated:
		return &ebbv1.Event{Kind: &ebbv1.Event_JobUpdated{JobUpdated: &ebbv1.JobUpdated{
			Job: uint64(e.Job), Actor: e.Actor, Spec: EncodeSpec(e.Spec), HomePool: string(e.Home),
		}}}
	case event.DependenciesSet:
		return &ebbv1.Event{Kind: &ebbv1.Event_DependenciesSet{DependenciesSet: &ebbv1.DependenciesSet{
			Job: uint64(e.Job), Actor: e.Actor, Dependencies: Each(e.Dependencies, EncodeDependency),
		}}}
	case event.ArrayLimitSet:
		return &ebbv1.Event{Kind: &ebbv1.Event_ArrayLimitSet{ArrayLimitSet: &ebbv1.ArrayLimitSet{
			Job: uint64(e.Job), Actor: e.Actor, Limit: uint32(e.Limit),
		}}}
	}
	return nil
}

func decodeSweepEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_JobDeferred:
		e := kind.JobDeferred
		return event.JobDeferred{Job: work.JobID(e.GetJob())}
	case *ebbv1.Event_JobAdmitted:
		e := kind.JobAdmitted
		return event.JobAdmitted{Job: work.JobID(e.GetJob())}
	case *ebbv1.Event_JobPaused:
		e := kind.JobPaused
		return event.JobPaused{
			Job: work.JobID(e.GetJob()), Actor: e.GetActor(), Binding: e.GetBinding(), Disallowed: e.GetDisallowed(),
		}
	case *ebbv1.Event_JobResumed:
		e := kind.JobResumed
		return event.JobResumed{Job: work.JobID(e.GetJob()), Actor: e.GetActor()}
	case *ebbv1.Event_JobUpdated:
		e := kind.JobUpdated
		return event.JobUpdated{
			Job: work.JobID(e.GetJob()), Actor: e.GetActor(), Spec: DecodeSpec(e.GetSpec()),
			Home: work.Pool(e.GetHomePool()),
		}
	case *ebbv1.Event_DependenciesSet:
		e := kind.DependenciesSet
		return event.DependenciesSet{
			Job: work.JobID(e.GetJob()), Actor: e.GetActor(), Dependencies: Each(e.GetDependencies(), DecodeDependency),
		}
	case *ebbv1.Event_ArrayLimitSet:
		e := kind.ArrayLimitSet
		return event.ArrayLimitSet{Job: work.JobID(e.GetJob()), Actor: e.GetActor(), Limit: int(e.GetLimit())}
	}
	return nil
}

// EncodeDependency returns the protobuf form of a dependency.
func EncodeDependency(d work.Dependency) *ebbv1.Prerequisite {
	return &ebbv1.Prerequisite{
		Job: uint64(d.On.Job), WholeArray: d.On.Whole, Name: d.Name, Condition: ebbv1.Condition(d.Until),
		Fulfilment: ebbv1.Fulfilment(d.Fulfilment),
	}
}

// DecodeDependency returns the plain form of a dependency.
func DecodeDependency(p *ebbv1.Prerequisite) work.Dependency {
	return work.Dependency{
		On:   work.Target{Job: work.JobID(p.GetJob()), Whole: p.GetWholeArray()},
		Name: p.GetName(), Until: work.Milestone(p.GetCondition()), Fulfilment: work.Fulfilment(p.GetFulfilment()),
	}
}

// EncodeArrayPlace returns nil for a job that is in no array.
func EncodeArrayPlace(p work.ArrayPlace) *ebbv1.ArrayPlace {
	if p.ID == 0 {
		return nil
	}
	return &ebbv1.ArrayPlace{
		Id: uint64(p.ID), Index: uint32(p.Index), Size: uint32(p.Size), FirstIndex: uint32(p.FirstIndex),
		LastIndex: uint32(p.LastIndex),
	}
}

// DecodeArrayPlace returns the plain form of a place in an array.
func DecodeArrayPlace(p *ebbv1.ArrayPlace) work.ArrayPlace {
	return work.ArrayPlace{
		ID: work.JobID(p.GetId()), Index: int(p.GetIndex()), Size: int(p.GetSize()), FirstIndex: int(p.GetFirstIndex()),
		LastIndex: int(p.GetLastIndex()),
	}
}
