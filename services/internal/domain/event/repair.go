package event

import "github.com/ebb-scheduler/ebb/services/internal/domain/invoice"

// LogRepaired says that an operator made the log from a damaged one, or from a backup.
type LogRepaired struct {
	Restored      bool
	Actor         string
	IntactCommits uint64
	LostCommits   []Range
	SkippedJobs   []Range
}

// A Range is the whole numbers from First to Last.
type Range struct{ First, Last uint64 }

// Has reports whether a number is in the range.
func (r Range) Has(n uint64) bool { return r.First <= n && n <= r.Last }

// InvoiceNumbersSkipped keeps the numbers of lost invoices from being given again.
type InvoiceNumbersSkipped struct{ Through invoice.Number }

func (LogRepaired) event()           {}
func (InvoiceNumbersSkipped) event() {}
