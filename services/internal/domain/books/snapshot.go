package books

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
)

// A Snapshot holds the facts from which books are rebuilt. It shares memory with the books.
type Snapshot struct {
	TimeZone string
	Issuer   string
	Budgets  []Budget
	Drafts   []invoice.Invoice // each with only its key, lines and credits
	Closed   []*Closed         // by number, from 1; nil for a number that a repair skipped
	// DraftCredits correct the drafts that they are on.
	DraftCredits []event.CreditIssued
}

// Snapshot returns the facts of the books, in a fixed order.
func (b *Books) Snapshot() Snapshot {
	s := Snapshot{TimeZone: b.zone.String(), Issuer: b.issuer, Closed: b.closed}
	s.Budgets = slices.SortedFunc(maps.Values(b.budgets), func(x, y Budget) int { return cmp.Compare(x.ID, y.ID) })
	for _, key := range b.Drafts() {
		d := b.account(key).drafts[key.Month]
		saved := invoice.Invoice{Key: key, Credits: d.credits}
		for _, item := range slices.SortedFunc(maps.Keys(d.lines), invoice.Item.Compare) {
			saved.Lines = append(saved.Lines, invoice.Line{Item: item, Sum: d.lines[item]})
		}
		s.Drafts, s.DraftCredits = append(s.Drafts, saved), append(s.DraftCredits, d.corrections...)
	}
	return s
}

// Restore fills new books from a snapshot.
func (b *Books) Restore(s Snapshot) error {
	b.zone, b.issuer, b.closed = config.Calendar{TimeZone: s.TimeZone}.Location(), s.Issuer, s.Closed
	for _, budget := range s.Budgets {
		b.budgets[budget.ID] = budget
	}
	for _, closed := range s.Closed {
		if closed != nil {
			b.openAccount(closed.Key).closedThrough = closed.Month
		}
	}
	for _, saved := range s.Drafts {
		d, err := b.open(saved.Key)
		if err != nil {
			return fmt.Errorf("a draft invoice of budget %d: %w", saved.Organization, err)
		}
		d.credits = saved.Credits
		for _, e := range s.DraftCredits {
			if e.Draft == saved.Key {
				d.corrections = append(d.corrections, e)
			}
		}
		for _, line := range saved.Lines {
			d.lines[line.Item] = line.Sum
		}
	}
	return nil
}
