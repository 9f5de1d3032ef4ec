package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeThrashEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.PreemptionBackedOff:
		return &ebbv1.Event{Kind: &ebbv1.Event_PreemptionBackedOff{PreemptionBackedOff: &ebbv1.PreemptionBackedOff{
			Pool: string(e.Pool), Load: e.Load, LostShare: e.LostShare, MinSlice: EncodeDuration(e.MinSlice),
		}}}
	case event.PreemptionResumed:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_PreemptionResumed{
				PreemptionResumed: &ebbv1.PreemptionResumed{Pool: string(e.Pool), LostShare: e.LostShare},
			},
		}
	}
	return nil
}

func decodeThrashEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_PreemptionBackedOff:
		e := kind.PreemptionBackedOff
		return event.PreemptionBackedOff{
			Pool: work.Pool(e.GetPool()), Load: e.GetLoad(), LostShare: e.GetLostShare(),
			MinSlice: e.GetMinSlice().AsDuration(),
		}
	case *ebbv1.Event_PreemptionResumed:
		return event.PreemptionResumed{
			Pool: work.Pool(kind.PreemptionResumed.GetPool()), LostShare: kind.PreemptionResumed.GetLostShare(),
		}
	}
	return nil
}
