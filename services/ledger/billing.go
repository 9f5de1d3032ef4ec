package ledger

import (
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
)

func chargeRow(e event.ChargePosted) row {
	return row{
		uint64(e.ID.Attempt.Job), uint32(e.ID.Attempt.Number), uint32(e.ID.Number),
		e.Class.String(), uint32(e.Budget), uint32(e.Organization), e.User, string(e.Pool), int64(e.GPUs),
		int64(e.Guarantee),
		e.Currency, int64(e.PerGPUHour), e.Sample,
		e.Month.String(), e.Start, int64(e.Duration / time.Second), int64(e.Amount), e.Waiver.String(),
		int64(e.Forgone),
		e.Outcome.String(), e.SelfEvicted, uint32(e.Reverses), e.InvoiceMonth.String(),
	}
}

func invoiceRow(e event.InvoiceClosed) row {
	i := e.Invoice
	return row{
		uint32(i.Number), uint32(i.Organization), i.Name, i.Issuer, i.Month.String(), i.TimeZone, i.Start, i.End,
		i.Currency, uint8(i.Digits), int64(i.Charged), int64(i.Credited), int64(i.Total), e.Actor,
	}
}

func lineRow(i invoice.Invoice, index int) row {
	l := i.Lines[index]
	return row{
		uint32(i.Number), uint32(index + 1),
		l.Month.String(), uint32(l.Budget), l.Path, string(l.Pool), l.Class.String(), int64(l.Guarantee),
		int64(l.PerGPUHour),
		l.Waiver.String(), l.SelfEvicted, uint32(l.Charges), l.GPUMilliSeconds, int64(l.Amount), int64(l.Forgone),
	}
}

func creditRow(e event.CreditIssued) row {
	c := e.Credit
	return row{
		uint32(c.Corrects), uint32(e.Draft.Organization), e.Draft.Month.String(), e.Draft.Currency, int64(c.Amount),
		c.Reason, c.Actor,
	}
}
