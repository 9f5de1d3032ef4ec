package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func encodeBillingEvent(e event.Event) *ebbv1.Event {
	switch e := e.(type) {
	case event.AttemptRated:
		return &ebbv1.Event{Kind: &ebbv1.Event_AttemptRated{AttemptRated: &ebbv1.AttemptRated{
			Attempt:          EncodeAttemptID(e.Attempt),
			ChargeMicros:     int64(e.Amount),
			Currency:         e.Currency,
			PerGpuHourMicros: int64(e.PerGPUHour),
			Duration:         EncodeDuration(e.Duration),
			SamplePrice:      e.Sample,
			Waiver:           ebbv1.Waiver(e.Waiver),
			ForgoneMicros:    int64(e.Forgone),
		}}}
	case event.ChargePosted:
		posted := EncodePosting(e.Posting)
		posted.InvoiceMonth = e.InvoiceMonth.String()
		return &ebbv1.Event{Kind: &ebbv1.Event_ChargePosted{ChargePosted: posted}}
	case event.InvoiceClosed:
		return &ebbv1.Event{
			Kind: &ebbv1.Event_InvoiceClosed{
				InvoiceClosed: &ebbv1.InvoiceClosed{Invoice: EncodeInvoice(e.Invoice), Actor: e.Actor},
			},
		}
	case event.CreditIssued:
		return &ebbv1.Event{Kind: &ebbv1.Event_CreditIssued{CreditIssued: EncodeCreditIssued(e)}}
	}
	return nil
}

func decodeBillingEvent(encoded *ebbv1.Event) event.Event {
	switch kind := encoded.GetKind().(type) {
	case *ebbv1.Event_AttemptRated:
		e := kind.AttemptRated
		return event.AttemptRated{Charge: rating.Charge{
			Attempt: DecodeAttemptID(e.GetAttempt()),
			Tariff: rating.Tariff{
				Currency: e.GetCurrency(), PerGPUHour: money.Micros(e.GetPerGpuHourMicros()),
				Sample: e.GetSamplePrice(),
			},
			Duration: e.GetDuration().AsDuration(),
			Amount:   money.Micros(e.GetChargeMicros()),
			Waiver:   rating.Waiver(e.GetWaiver()),
			Forgone:  money.Micros(e.GetForgoneMicros()),
		}}
	case *ebbv1.Event_ChargePosted:
		return event.ChargePosted{
			Posting: DecodePosting(kind.ChargePosted), InvoiceMonth: DecodeMonth(kind.ChargePosted.GetInvoiceMonth()),
		}
	case *ebbv1.Event_InvoiceClosed:
		return event.InvoiceClosed{
			Invoice: DecodeInvoice(kind.InvoiceClosed.GetInvoice()), Actor: kind.InvoiceClosed.GetActor(),
		}
	case *ebbv1.Event_CreditIssued:
		return DecodeCreditIssued(kind.CreditIssued)
	}
	return nil
}

// EncodeCreditIssued returns the protobuf form of the event.
func EncodeCreditIssued(e event.CreditIssued) *ebbv1.CreditIssued {
	var charge string
	if e.Charge != (rating.PostingID{}) {
		charge = e.Charge.String()
	}
	return &ebbv1.CreditIssued{
		ChargeId:       charge,
		Credit:         EncodeCredit(e.Credit),
		OrganizationId: uint32(e.Draft.Organization),
		Month:          e.Draft.Month.String(),
		Currency:       e.Draft.Currency,
		RequestId:      e.RequestID,
	}
}

// DecodeCreditIssued returns the plain form of the event.
func DecodeCreditIssued(e *ebbv1.CreditIssued) event.CreditIssued {
	charge, _ := rating.ParsePostingID(e.GetChargeId()) // most credits have none
	return event.CreditIssued{
		Charge: charge,
		Credit: decodeCredit(e.GetCredit()),
		Draft: invoice.Key{
			Organization: work.BudgetID(e.GetOrganizationId()), Month: DecodeMonth(e.GetMonth()),
			Currency: e.GetCurrency(),
		},
		RequestID: e.GetRequestId(),
	}
}

// EncodePosting returns the protobuf form of a posting, without the month of its invoice.
func EncodePosting(e rating.Posting) *ebbv1.ChargePosted {
	return &ebbv1.ChargePosted{
		Attempt:          EncodeAttemptID(e.ID.Attempt),
		Number:           uint32(e.ID.Number),
		Terms:            encodeTerms(e.Terms),
		Currency:         e.Currency,
		PerGpuHourMicros: int64(e.PerGPUHour),
		SamplePrice:      e.Sample,
		Month:            e.Month.String(),
		StartTime:        EncodeTime(e.Start),
		Duration:         EncodeDuration(e.Duration),
		AmountMicros:     int64(e.Amount),
		Waiver:           ebbv1.Waiver(e.Waiver),
		ForgoneMicros:    int64(e.Forgone),
		Outcome:          ebbv1.Outcome(e.Outcome),
		SelfEvicted:      e.SelfEvicted,
		Reverses:         uint32(e.Reverses),
	}
}

// DecodePosting returns the plain form of a posting.
func DecodePosting(e *ebbv1.ChargePosted) rating.Posting {
	return rating.Posting{
		ID:    rating.PostingID{Attempt: DecodeAttemptID(e.GetAttempt()), Number: int(e.GetNumber())},
		Terms: decodeTerms(e.GetTerms()),
		Tariff: rating.Tariff{
			Currency: e.GetCurrency(), PerGPUHour: money.Micros(e.GetPerGpuHourMicros()), Sample: e.GetSamplePrice(),
		},
		Part: rating.Part{
			Month:    DecodeMonth(e.GetMonth()),
			Start:    DecodeTime(e.GetStartTime()),
			Duration: e.GetDuration().AsDuration(),
			Amount:   money.Micros(e.GetAmountMicros()),
			Forgone:  money.Micros(e.GetForgoneMicros()),
		},
		Waiver:      rating.Waiver(e.GetWaiver()),
		Outcome:     work.Outcome(e.GetOutcome()),
		SelfEvicted: e.GetSelfEvicted(),
		Reverses:    int(e.GetReverses()),
	}
}

// DecodeMonth reads a month such as 2026-01.
func DecodeMonth(text string) rating.Month {
	month, _ := rating.ParseMonth(text) // none if it was left out
	return month
}
