package statement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
)

type (
	bill   = *ebbv1.Invoice
	line   = *ebbv1.InvoiceLine
	credit = *ebbv1.Credit
)

func total(i bill) string { return money.Micros(i.GetTotalMicros()).Format(int(i.GetCurrencyDigits())) }

// rounding returns what the total has gained by being rounded.
func rounding(i bill) int64 { return i.GetTotalMicros() - i.GetChargedMicros() + i.GetCreditedMicros() }

// Invoices lists some for people.
func Invoices(invoices []*ebbv1.Invoice) Table {
	return tabulate(invoices,
		text("invoice", func(i bill) string { return cmp.Or(id(i.GetNumber()), "draft") }),
		text("organization", bill.GetOrganization),
		text("month", bill.GetMonth),
		numeric("total", total),
		text("currency", bill.GetCurrency))
}

// InvoicesCSV has a row for each invoice.
func InvoicesCSV(invoices []*ebbv1.Invoice) Table {
	return tabulate(invoices,
		numeric("invoice", func(i bill) string { return id(i.GetNumber()) }),
		text("organization", bill.GetOrganization),
		text("month", bill.GetMonth),
		numeric("charged", func(i bill) string { return exactly(i.GetChargedMicros()) }),
		numeric("credited", func(i bill) string { return exactly(i.GetCreditedMicros()) }),
		numeric("total", total),
		text("currency", bill.GetCurrency))
}

// Invoice lays out the whole of one.
func Invoice(i *ebbv1.Invoice) Document {
	zone := zoneNamed(i.GetTimeZone())
	first, last := i.GetStartTime().AsTime().In(zone), i.GetEndTime().AsTime().Add(-time.Second).In(zone)
	d := Document{
		Title: fmt.Sprint("Invoice ", i.GetNumber()),
		Facts: []Fact{
			{Name: "From", Value: i.GetIssuer()},
			{Name: "Organization", Value: i.GetOrganization()},
			{
				Name: "Period",
				Value: fmt.Sprintf("%s to %s (%s)",
					first.Format(time.DateOnly), last.Format(time.DateOnly), i.GetTimeZone()),
			},
			{Name: "Currency", Value: i.GetCurrency()},
		},
	}
	if i.GetNumber() == 0 {
		d.Title, d.Caution = "Draft invoice", "This is a draft, and not to be paid. It may change until it is closed."
	} else {
		d.Facts = append(d.Facts, Fact{Name: "Date", Value: i.GetCloseTime().AsTime().In(zone).Format(time.DateOnly)})
	}

	var charged, waived []line
	amounts := []int64{i.GetChargedMicros(), i.GetCreditedMicros()}
	for _, l := range i.GetLines() {
		amounts = append(amounts, l.GetAmountMicros(), l.GetForgoneMicros())
		if l.GetWaiver() == 0 {
			charged = append(charged, l)
		} else {
			waived = append(waived, l)
		}
	}
	amount := aligned(int(i.GetCurrencyDigits()), amounts...)
	d.add("Charges", lines(charged, "note", numeric("amount", func(l line) string {
		return amount(l.GetAmountMicros())
	})))
	d.add("Waived", lines(waived, "reason", numeric("forgone", func(l line) string {
		return amount(l.GetForgoneMicros())
	})))
	d.add("Credits", tabulate(i.GetCredits(),
		text("for invoice", func(c credit) string { return cmp.Or(id(c.GetInvoiceNumber()), "this one") }),
		text("reason", credit.GetReason),
		text("by", credit.GetActor),
		numeric("amount", func(c credit) string { return amount(-c.GetAmountMicros()) })))

	d.Totals = []Fact{{Name: "Charges", Value: amount(i.GetChargedMicros())}}
	if len(i.GetCredits()) > 0 {
		d.Totals = append(d.Totals, Fact{Name: "Credits", Value: amount(-i.GetCreditedMicros())})
	}
	if rounding(i) != 0 {
		d.Totals = append(d.Totals, Fact{Name: "Rounding", Value: amount(rounding(i))})
	}
	d.Totals = append(d.Totals, Fact{Name: "Total", Value: total(i) + " " + i.GetCurrency(), Foremost: true})

	d.Notes = []string{"Prices are for a GPU-hour, and are charged by the second. Only the total is rounded."}
	if slices.ContainsFunc(i.GetLines(), func(l line) bool { return l.GetMonth() != i.GetMonth() }) {
		d.Notes = append(d.Notes, "Some usage is from an earlier month, because its cost became final after that "+
			"month's invoice was closed.")
	}
	return d
}

// lines has a column for their circumstances only if there are any.
func lines(all []line, note string, sum field[line]) Table {
	fields := []field[line]{
		text("month", line.GetMonth),
		text("budget", line.GetBudget),
		text("pool", func(l line) string { return poolName(l.GetPool()) }),
		text("class", func(l line) string { return offer(l.GetClass(), l.GetGuarantee()) }),
	}
	remark := func(l line) string { return circumstances(l.GetWaiver(), l.GetSelfEvicted()) }
	if slices.ContainsFunc(all, func(l line) bool { return remark(l) != "" }) {
		fields = append(fields, text(note, remark))
	}
	return tabulate(all, append(fields,
		numeric("count", func(l line) string { return count(l.GetCharges()) }),
		numeric("GPU-hours", func(l line) string { return gpuHours(l.GetGpuMilliSeconds(), 3) }),
		numeric("price", func(l line) string { return exactly(l.GetPerGpuHourMicros()) }),
		sum)...)
}

// InvoiceCSV has a row for each line and credit, and one for any rounding. Their amounts sum to the total.
func InvoiceCSV(i *ebbv1.Invoice) Table {
	return tabulate(invoiceEntries(i),
		numeric("invoice", func(e entry) string { return id(e.invoice) }),
		text("organization", func(e entry) string { return e.organization }),
		text("invoice_month", func(entry) string { return i.GetMonth() }),
		text("kind", func(e entry) string { return e.kind.name }),
		text("month", func(e entry) string { return e.GetMonth() }),
		text("budget", func(e entry) string { return e.GetBudget() }),
		text("pool", func(e entry) string { return e.GetPool() }),
		text("class", func(e entry) string { return className(e.GetClass()) }),
		text("guarantee", func(e entry) string { return guarantee(e.GetGuarantee()) }),
		text("waiver", func(e entry) string { return waiverName(e.GetWaiver()) }),
		text("self_evicted", func(e entry) string { return e.ofUsage(fmt.Sprint(e.GetSelfEvicted())) }),
		numeric("charges", func(e entry) string { return e.ofUsage(count(e.GetCharges())) }),
		numeric("gpu_hours", func(e entry) string { return e.ofUsage(gpuHours(e.GetGpuMilliSeconds(), 6)) }),
		numeric("per_gpu_hour", func(e entry) string { return e.ofUsage(exactly(e.GetPerGpuHourMicros())) }),
		numeric("amount", func(e entry) string { return exactly(e.GetAmountMicros()) }),
		numeric("forgone", func(e entry) string { return exactly(e.GetForgoneMicros()) }),
		text("currency", func(e entry) string { return e.currency }),
		numeric("corrects", func(e entry) string { return id(e.credit.GetInvoiceNumber()) }),
		text("reason", func(e entry) string { return e.credit.GetReason() }))
}
