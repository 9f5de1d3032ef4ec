package codec

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// EncodeInvoice returns the protobuf form of an invoice.
func EncodeInvoice(i invoice.Invoice) *ebbv1.Invoice {
	return &ebbv1.Invoice{
		Number:         uint32(i.Number),
		OrganizationId: uint32(i.Organization),
		Organization:   i.Name,
		Month:          i.Month.String(),
		Issuer:         i.Issuer,
		CloseTime:      EncodeTime(i.ClosedAt),
		TimeZone:       i.TimeZone,
		StartTime:      EncodeTime(i.Start),
		EndTime:        EncodeTime(i.End),
		Currency:       i.Currency,
		CurrencyDigits: uint32(i.Digits),
		Lines:          Each(i.Lines, encodeLine),
		Credits:        Each(i.Credits, EncodeCredit),
		ChargedMicros:  int64(i.Charged),
		CreditedMicros: int64(i.Credited),
		TotalMicros:    int64(i.Total),
	}
}

// DecodeInvoice returns the plain form of an invoice.
func DecodeInvoice(i *ebbv1.Invoice) invoice.Invoice {
	return invoice.Invoice{
		Number: invoice.Number(i.GetNumber()),
		Key: invoice.Key{
			Organization: work.BudgetID(i.GetOrganizationId()), Month: DecodeMonth(i.GetMonth()),
			Currency: i.GetCurrency(),
		},
		Name:     i.GetOrganization(),
		Issuer:   i.GetIssuer(),
		ClosedAt: DecodeTime(i.GetCloseTime()),
		TimeZone: i.GetTimeZone(),
		Start:    DecodeTime(i.GetStartTime()),
		End:      DecodeTime(i.GetEndTime()),
		Digits:   int(i.GetCurrencyDigits()),
		Lines:    Each(i.GetLines(), decodeLine),
		Credits:  Each(i.GetCredits(), decodeCredit),
		Charged:  money.Micros(i.GetChargedMicros()),
		Credited: money.Micros(i.GetCreditedMicros()),
		Total:    money.Micros(i.GetTotalMicros()),
	}
}

func encodeLine(l invoice.Line) *ebbv1.InvoiceLine {
	return &ebbv1.InvoiceLine{
		Month:            l.Month.String(),
		BudgetId:         uint32(l.Budget),
		Budget:           l.Path,
		Pool:             string(l.Pool),
		Class:            ebbv1.Class(l.Class),
		Guarantee:        EncodeDuration(l.Guarantee),
		PerGpuHourMicros: int64(l.PerGPUHour),
		Waiver:           ebbv1.Waiver(l.Waiver),
		SelfEvicted:      l.SelfEvicted,
		Charges:          uint32(l.Charges),
		GpuMilliSeconds:  l.GPUMilliSeconds,
		AmountMicros:     int64(l.Amount),
		ForgoneMicros:    int64(l.Forgone),
	}
}

func decodeLine(l *ebbv1.InvoiceLine) invoice.Line {
	return invoice.Line{
		Item: invoice.Item{
			Month:       DecodeMonth(l.GetMonth()),
			Budget:      work.BudgetID(l.GetBudgetId()),
			Pool:        work.Pool(l.GetPool()),
			Class:       work.Class(l.GetClass()),
			Guarantee:   l.GetGuarantee().AsDuration(),
			PerGPUHour:  money.Micros(l.GetPerGpuHourMicros()),
			Waiver:      rating.Waiver(l.GetWaiver()),
			SelfEvicted: l.GetSelfEvicted(),
		},
		Path: l.GetBudget(),
		Sum: invoice.Sum{
			Charges:         int(l.GetCharges()),
			GPUMilliSeconds: l.GetGpuMilliSeconds(),
			Amount:          money.Micros(l.GetAmountMicros()),
			Forgone:         money.Micros(l.GetForgoneMicros()),
		},
	}
}

// EncodeCredit returns the protobuf form of a credit.
func EncodeCredit(c invoice.Credit) *ebbv1.Credit {
	return &ebbv1.Credit{
		InvoiceNumber: uint32(c.Corrects), AmountMicros: int64(c.Amount), Reason: c.Reason, Actor: c.Actor,
	}
}

func decodeCredit(c *ebbv1.Credit) invoice.Credit {
	return invoice.Credit{
		Corrects: invoice.Number(c.GetInvoiceNumber()), Amount: money.Micros(c.GetAmountMicros()),
		Reason: c.GetReason(), Actor: c.GetActor(),
	}
}
