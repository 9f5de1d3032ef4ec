package books

import (
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
)

// MaxLines is how many lines an invoice may have before its budgets are no longer told apart,
// which keeps it within a commit.
const MaxLines = 10_000

type draft struct {
	lines   map[invoice.Item]invoice.Sum
	credits []invoice.Credit
	// corrections are those of the credits that correct this draft, and not an earlier invoice.
	corrections []event.CreditIssued
}

// Draft returns an invoice as it would be closed now, and whether there is such a draft.
func (b *Books) Draft(key invoice.Key) (invoice.Invoice, bool) {
	a := b.account(key)
	if a == nil || a.drafts[key.Month] == nil {
		return invoice.Invoice{}, false
	}
	d := a.drafts[key.Month]
	drafted := invoice.Invoice{
		Key: key, Issuer: b.issuer, Name: b.Path(key.Organization), Digits: money.Digits(key.Currency),
		Credits:  slices.Clone(d.credits),
		TimeZone: b.zone.String(), Start: key.Month.Start(b.zone), End: key.Month.End(b.zone),
	}
	lines := d.lines
	if len(lines) > MaxLines {
		lines = map[invoice.Item]invoice.Sum{}
		for item, sum := range d.lines {
			item.Budget = key.Organization
			lines[item] = lines[item].Plus(sum)
		}
	}
	for _, item := range slices.SortedFunc(maps.Keys(lines), invoice.Item.Compare) {
		drafted.Lines = append(drafted.Lines, invoice.Line{Item: item, Path: b.Path(item.Budget), Sum: lines[item]})
		drafted.Charged += lines[item].Amount
	}
	for _, credit := range d.credits {
		drafted.Credited += credit.Amount
	}
	drafted.Total = (drafted.Charged - drafted.Credited).Round(drafted.Digits)
	return drafted, true
}
