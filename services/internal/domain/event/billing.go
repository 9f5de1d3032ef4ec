package event

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// AttemptRated says what an attempt that has ended costs in all.
type AttemptRated struct{ rating.Charge }

// ChargePosted charges for an attempt's time in one month.
type ChargePosted struct {
	rating.Posting
	InvoiceMonth rating.Month // 0 unless it is Billable
}

// InvoiceClosed numbers a draft, and fixes it for good.
type InvoiceClosed struct {
	Invoice invoice.Invoice
	Actor   string
}

// CreditIssued corrects a closed invoice in a draft.
type CreditIssued struct {
	Credit    invoice.Credit
	Draft     invoice.Key
	RequestID string
	Charge    rating.PostingID // zero unless it is for one charge
}

func (AttemptRated) event()  {}
func (ChargePosted) event()  {}
func (InvoiceClosed) event() {}
func (CreditIssued) event()  {}

func (e AttemptRated) job() work.JobID { return e.Attempt.Job }
func (e ChargePosted) job() work.JobID { return e.ID.Attempt.Job }
