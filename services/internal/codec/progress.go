package codec

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeProgressEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.AttemptCheckpointed:
		return &ebbv1.Event{Kind: &ebbv1.Event_AttemptCheckpointed{AttemptCheckpointed: &ebbv1.AttemptCheckpointed{
			Attempt:        EncodeAttemptID(e.Attempt),
			CheckpointTime: EncodeTime(e.At),
			Pool:           string(e.Pool),
			Organization:   uint32(e.Organization),
			Interval:       EncodeDuration(e.Interval),
		}}}
	case event.AttemptBeganWork:
		return &ebbv1.Event{Kind: &ebbv1.Event_AttemptBeganWork{AttemptBeganWork: &ebbv1.AttemptBeganWork{
			Attempt:      EncodeAttemptID(e.Attempt),
			Pool:         string(e.Pool),
			Organization: uint32(e.Organization),
			Restart:      EncodeDuration(e.Restart),
		}}}
	}
	return nil
}

func decodeProgressEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_AttemptCheckpointed:
		e := kind.AttemptCheckpointed
		return event.AttemptCheckpointed{
			Attempt:      DecodeAttemptID(e.GetAttempt()),
			At:           DecodeTime(e.GetCheckpointTime()),
			Pool:         work.Pool(e.GetPool()),
			Organization: work.BudgetID(e.GetOrganization()),
			Interval:     e.GetInterval().AsDuration(),
		}
	case *ebbv1.Event_AttemptBeganWork:
		e := kind.AttemptBeganWork
		return event.AttemptBeganWork{
			Attempt:      DecodeAttemptID(e.GetAttempt()),
			Pool:         work.Pool(e.GetPool()),
			Organization: work.BudgetID(e.GetOrganization()),
			Restart:      e.GetRestart().AsDuration(),
		}
	}
	return nil
}

// EncodeLoss tells a loss of nothing from one that is not known.
func EncodeLoss(lost *time.Duration) *durationpb.Duration {
	if lost == nil {
		return nil
	}
	return durationpb.New(*lost)
}

func decodeLoss(lost *durationpb.Duration) *time.Duration {
	if lost == nil {
		return nil
	}
	return new(lost.AsDuration())
}
