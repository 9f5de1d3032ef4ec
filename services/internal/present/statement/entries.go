package statement

import (
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// An entry is one amount of an invoice or a usage report, with all that a flat file says of it.
type entry struct {
	line // of a credit or a rounding, only the amount
	kind entryKind

	invoice         uint32
	issuer          string
	organizationID  uint32
	organization    string
	currency        string
	billing, period period
	corrects        bool // a month that has been invoiced
	sample          bool
	user, attempt   string
	credit          credit
}

// An entryKind has its own name, and FOCUS's category and frequency.
type entryKind struct{ name, category, frequency string }

var (
	usageEntry    = entryKind{"usage", "Usage", "Usage-Based"}
	creditEntry   = entryKind{"credit", "Credit", "One-Time"}
	roundingEntry = entryKind{"rounding", "Adjustment", "One-Time"}
)

// A period ends before its end.
type period struct{ start, end time.Time }

func monthPeriod(name string, zone *time.Location) period {
	month, _ := rating.ParseMonth(name) // the gateway wrote it
	return period{month.Start(zone), month.End(zone)}
}

func invoiceEntries(i bill) (entries []entry) {
	zone, billing := zoneNamed(i.GetTimeZone()), period{i.GetStartTime().AsTime(), i.GetEndTime().AsTime()}
	add := func(e entry) {
		e.invoice, e.issuer, e.organizationID, e.organization = i.GetNumber(), i.GetIssuer(), i.GetOrganizationId(),
			i.GetOrganization()
		e.currency, e.billing = i.GetCurrency(), billing
		entries = append(entries, e)
	}
	for _, l := range i.GetLines() {
		add(entry{
			line: l, kind: usageEntry, period: monthPeriod(l.GetMonth(), zone), corrects: l.GetMonth() != i.GetMonth(),
		})
	}
	for _, c := range i.GetCredits() {
		add(entry{
			line: &ebbv1.InvoiceLine{AmountMicros: -c.GetAmountMicros()}, kind: creditEntry, period: billing,
			corrects: true, credit: c,
		})
	}
	if rounding(i) != 0 {
		add(entry{line: &ebbv1.InvoiceLine{AmountMicros: rounding(i)}, kind: roundingEntry, period: billing})
	}
	return entries
}

// usageEntries needs a report that is broken down by FOCUSDimensions.
func usageEntries(u *ebbv1.Usage) (entries []entry) {
	zone := zoneNamed(u.GetTimeZone())
	for _, r := range u.GetRows() {
		day, _ := rating.ParseDay(r.GetDay()) // the gateway wrote it
		used := period{unit.Later(day.Start(zone), u.GetStartTime().AsTime()), day.End(zone)}
		if end := u.GetEndTime(); end != nil && end.AsTime().Before(used.end) {
			used.end = end.AsTime()
		}
		entries = append(entries, entry{
			line: &ebbv1.InvoiceLine{
				BudgetId: r.GetBudgetId(), Budget: r.GetBudget(), Pool: r.GetPool(), Class: r.GetClass(),
				Guarantee:        r.GetGuarantee(),
				PerGpuHourMicros: r.GetPerGpuHourMicros(), Waiver: r.GetWaiver(),
				GpuMilliSeconds: r.GetGpuMilliSeconds(), AmountMicros: r.GetChargeMicros(),
				ForgoneMicros: r.GetForgoneMicros(),
			},
			kind: usageEntry, issuer: u.GetIssuer(), organizationID: r.GetOrganizationId(),
			organization: r.GetOrganization(), currency: r.GetCurrency(),
			billing: monthPeriod(r.GetMonth(), zone), period: used, sample: r.GetSamplePrice(), user: r.GetUser(),
			attempt: r.GetAttempt(),
		})
	}
	return entries
}
