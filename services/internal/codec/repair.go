package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
)

func encodeRepairEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.LogRepaired:
		return &ebbv1.Event{Kind: &ebbv1.Event_LogRepaired{LogRepaired: &ebbv1.LogRepaired{
			Restored:      e.Restored,
			Actor:         e.Actor,
			IntactCommits: e.IntactCommits,
			LostCommits:   Each(e.LostCommits, EncodeRange),
			SkippedJobs:   Each(e.SkippedJobs, EncodeRange),
		}}}
	case event.InvoiceNumbersSkipped:
		return &ebbv1.Event{Kind: &ebbv1.Event_InvoiceNumbersSkipped{InvoiceNumbersSkipped: &ebbv1.InvoiceNumbersSkipped{
			Through: uint32(e.Through),
		}}}
	}
	return nil
}

func decodeRepairEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_LogRepaired:
		e := kind.LogRepaired
		return event.LogRepaired{
			Restored:      e.GetRestored(),
			Actor:         e.GetActor(),
			IntactCommits: e.GetIntactCommits(),
			LostCommits:   Each(e.GetLostCommits(), DecodeRange),
			SkippedJobs:   Each(e.GetSkippedJobs(), DecodeRange),
		}
	case *ebbv1.Event_InvoiceNumbersSkipped:
		return event.InvoiceNumbersSkipped{Through: invoice.Number(kind.InvoiceNumbersSkipped.GetThrough())}
	}
	return nil
}

// EncodeRange returns the protobuf form of a range.
func EncodeRange(r event.Range) *ebbv1.Range { return &ebbv1.Range{First: r.First, Last: r.Last} }

// DecodeRange returns the plain form of a range.
func DecodeRange(r *ebbv1.Range) event.Range {
	return event.Range{First: r.GetFirst(), Last: r.GetLast()}
}
