// Package books adds up charges and credits into draft invoices, and records which invoices are closed. The billing
// service bases its decisions on this state, the gateway shows it, and the audit checks closed invoices against it.
package books

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Books hold every draft, and a few words on each closed invoice.
type Books struct {
	zone     *time.Location
	issuer   string
	budgets  map[work.BudgetID]Budget // every one that there has been, as it last was
	accounts map[payer]*account
	closed   []*Closed // by number, from 1; nil for a number that a repair skipped
}

// A Budget is what invoices need to know of one.
type Budget struct {
	ID           work.BudgetID
	Path         string
	Organization work.BudgetID
}

type payer struct {
	organization work.BudgetID
	currency     string
}

// An account is the invoices of one payer, which close in the order of their months.
type account struct {
	closedThrough rating.Month
	drafts        map[rating.Month]*draft
}

// Closed is what must be remembered of a closed invoice to correct it.
type Closed struct {
	invoice.Key
	Charged money.Micros // rounded as its total was
	Credits []event.CreditIssued
}

// New returns the books of an empty log.
func New() *Books {
	return &Books{zone: time.UTC, budgets: map[work.BudgetID]Budget{}, accounts: map[payer]*account{}}
}

// Apply folds one event.
func (b *Books) Apply(_ time.Time, e event.Event) error {
	switch e := e.(type) {
	case event.ConfigApplied:
		b.adopt(e.Config)
	case event.ChargePosted:
		return b.post(e)
	case event.CreditIssued:
		return b.credit(e)
	case event.InvoiceClosed:
		return b.close(e.Invoice)
	case event.InvoiceNumbersSkipped:
		return b.skip(e.Through)
	}
	return nil
}

func (b *Books) adopt(c config.Config) {
	b.zone, b.issuer = c.Calendar.Location(), c.Invoices.Issuer
	for _, adopted := range c.Budgets {
		organization := adopted.ID
		if adopted.Parent != 0 {
			organization = b.budgets[adopted.Parent].Organization
		}
		b.budgets[adopted.ID] = Budget{adopted.ID, adopted.Path, organization}
	}
}

func (b *Books) post(e event.ChargePosted) error {
	if e.InvoiceMonth == 0 {
		return nil
	}
	d, err := b.open(invoice.Key{Organization: e.Organization, Month: e.InvoiceMonth, Currency: e.Currency})
	if err != nil {
		return fmt.Errorf("charge %s: %w", e.ID, err)
	}
	item := invoice.ItemOf(e.Posting)
	d.lines[item] = d.lines[item].Plus(invoice.SumOf(e.Posting))
	return nil
}

func (b *Books) credit(e event.CreditIssued) error {
	corrected := b.Closed(e.Credit.Corrects)
	if corrected == nil && e.Credit.Corrects != 0 {
		return fmt.Errorf("there is no invoice %d to credit", e.Credit.Corrects)
	}
	d, err := b.open(e.Draft)
	if err != nil {
		return fmt.Errorf("a credit for %s: %w", e.Credit.Corrects.Describe(), err)
	}
	d.credits = append(d.credits, e.Credit)
	if corrected != nil {
		corrected.Credits = append(corrected.Credits, e)
	} else {
		d.corrections = append(d.corrections, e)
	}
	return nil
}

// Correctable returns what a credit must know of an invoice, and its number, which is 0 for a draft.
// It returns nil if there is no such invoice.
func (b *Books) Correctable(key invoice.Key) (*Closed, invoice.Number) {
	if drafted, open := b.Draft(key); open {
		credits := b.account(key).drafts[key.Month].corrections
		return &Closed{Key: key, Charged: drafted.Charged.Round(drafted.Digits), Credits: credits}, 0
	}
	for i, closed := range slices.Backward(b.closed) {
		if closed != nil && closed.Key == key {
			return closed, invoice.Number(i + 1)
		}
	}
	return nil, 0
}

func (b *Books) close(closed invoice.Invoice) error {
	a := b.account(closed.Key)
	switch {
	case closed.Number != b.NextNumber():
		return fmt.Errorf("invoice %d follows invoice %d", closed.Number, len(b.closed))
	case a == nil || a.drafts[closed.Month] == nil || a.firstDraft() != closed.Month:
		return fmt.Errorf("invoice %d is not its organization's oldest draft", closed.Number)
	}
	b.closed = append(b.closed, &Closed{
		Key: closed.Key, Charged: closed.Charged.Round(closed.Digits), Credits: a.drafts[closed.Month].corrections,
	})
	delete(a.drafts, closed.Month)
	a.closedThrough = closed.Month
	return nil
}

// maxSkipped keeps a forged event from taking all the memory.
const maxSkipped = 1_000_000

func (b *Books) skip(through invoice.Number) error {
	count := int(through) - len(b.closed)
	if count < 1 || count > maxSkipped {
		return fmt.Errorf("invoice numbers cannot skip from %d to %d", len(b.closed), through)
	}
	b.closed = append(b.closed, make([]*Closed, count)...)
	return nil
}

func (b *Books) account(key invoice.Key) *account {
	return b.accounts[payer{key.Organization, key.Currency}]
}

// openAccount returns an account, which it begins if need be.
func (b *Books) openAccount(key invoice.Key) *account {
	a := b.account(key)
	if a == nil {
		a = &account{drafts: map[rating.Month]*draft{}}
		b.accounts[payer{key.Organization, key.Currency}] = a
	}
	return a
}

// open returns a draft, which it begins if need be.
func (b *Books) open(key invoice.Key) (*draft, error) {
	a := b.openAccount(key)
	if key.Month <= a.closedThrough {
		return nil, fmt.Errorf("its month, %s, is closed", key.Month)
	}
	if a.drafts[key.Month] == nil {
		a.drafts[key.Month] = &draft{lines: map[invoice.Item]invoice.Sum{}}
	}
	return a.drafts[key.Month], nil
}

// firstDraft returns the month of the oldest, or 0.
func (a *account) firstDraft() rating.Month {
	if len(a.drafts) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Keys(a.drafts)))
}

// MonthFor returns the month of the invoice that takes something meant for a key: the key's own
// while that is open, and otherwise the one after the last that was closed.
func (b *Books) MonthFor(key invoice.Key) rating.Month {
	if a := b.account(key); a != nil {
		return max(key.Month, a.closedThrough+1)
	}
	return key.Month
}

// Drafts returns the key of each, oldest first.
func (b *Books) Drafts() []invoice.Key {
	var keys []invoice.Key
	for p, a := range b.accounts {
		for month := range a.drafts {
			keys = append(keys, invoice.Key{Organization: p.organization, Month: month, Currency: p.currency})
		}
	}
	slices.SortFunc(keys, invoice.Key.Compare)
	return keys
}

// Closed returns what is remembered of an invoice, or nil if there is none with that number.
func (b *Books) Closed(number invoice.Number) *Closed {
	if number == 0 || number >= b.NextNumber() {
		return nil
	}
	return b.closed[number-1]
}

// Invoiced reports whether a budget has any invoice or draft, as an organization now or formerly.
func (b *Books) Invoiced(id work.BudgetID) bool {
	for p := range b.accounts {
		if p.organization == id {
			return true
		}
	}
	return false
}

// NextNumber returns that of the next invoice to be closed.
func (b *Books) NextNumber() invoice.Number { return invoice.Number(len(b.closed) + 1) }

// Zone returns the time zone that months go by.
func (b *Books) Zone() *time.Location { return b.zone }

// Path returns the last path that a budget had.
func (b *Books) Path(id work.BudgetID) string { return b.budgets[id].Path }

// OrganizationOf returns the last organization that a budget was in.
func (b *Books) OrganizationOf(id work.BudgetID) work.BudgetID { return b.budgets[id].Organization }
