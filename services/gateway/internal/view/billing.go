package view

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/books"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Billing shows invoices and spending.
type Billing struct {
	*Cursor
	state *cluster.State
	paths budgetPaths
	books *books.Books
}

// A Listing names an invoice.
type Listing struct {
	invoice.Key
	Number invoice.Number // 0 for a draft
	// Place is its number, or for a draft its place in line after the last that is closed.
	Place int
}

// Invoices lists those that a caller may read, by place. An empty organization or month selects all.
func (v *Billing) Invoices(c authz.Caller, organization string, month rating.Month) (listed []Listing) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	offer := func(l Listing) {
		if (month == 0 || l.Month == month) && (organization == "" || v.books.Path(l.Organization) == organization) &&
			c.ReadsInvoicesOf(l.Organization, v.state) {
			listed = append(listed, l)
		}
	}
	for number := invoice.Number(1); number < v.books.NextNumber(); number++ {
		if closed := v.books.Closed(number); closed != nil { // a repair may have skipped the number
			offer(Listing{closed.Key, number, int(number)})
		}
	}
	for i, key := range v.books.Drafts() {
		offer(Listing{Key: key, Place: int(v.books.NextNumber()) + i})
	}
	return listed
}

// ClosedInvoice returns the listing of the one with a number, and whether there is one.
func (v *Billing) ClosedInvoice(number invoice.Number) (Listing, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if closed := v.books.Closed(number); closed != nil {
		return Listing{closed.Key, number, int(number)}, true
	}
	return Listing{}, false
}

// Draft returns an invoice that has been listed, as it stands. If it has been closed since, it has
// only its number.
func (v *Billing) Draft(key invoice.Key) invoice.Invoice {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if draft, open := v.books.Draft(key); open {
		return draft
	}
	number := v.books.NextNumber() - 1
	for v.books.Closed(number) == nil || v.books.Closed(number).Key != key {
		number--
	}
	return invoice.Invoice{Number: number}
}

// OrganizationsNamed returns the one in force with a name, any that had it when they were removed,
// and one that was invoiced before it was moved there from the top level.
func (v *Billing) OrganizationsNamed(name string) (named []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for id, path := range v.paths {
		if path == name && (v.books.OrganizationOf(id) == id || v.books.Invoiced(id)) {
			named = append(named, id)
		}
	}
	return named
}

// Spending returns the month's spend of the budgets whose usage the caller may see.
func (v *Billing) Spending(c authz.Caller, now time.Time) *ebbv1.Spending {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	s.Reach(now)
	spending := &ebbv1.Spending{
		Month:        s.Spending.Month().String(),
		RenewTime:    timestamppb.New(s.Spending.Renewal()),
		Currency:     s.Config.Prices.Currency,
		SamplePrices: s.Config.Prices.Sample,
		RestartTime:  codec.EncodeTime(s.Spending.RestartedAt()),
	}
	for _, entry := range s.Config.Budgets {
		b := s.Budgets.ByID(entry.ID)
		row := &ebbv1.BudgetSpending{
			Budget: b.Path, SpentMicros: int64(s.Spending.Spent(b)), PromisedMicros: int64(s.Spending.Promised(b)),
		}
		if b.SpendingLimit != config.NoSpendingLimit {
			row.LimitMicros = new(int64(b.SpendingLimit))
		}
		if (row.LimitMicros != nil || row.GetSpentMicros() > 0) && c.SeesUsageOf(authz.Owner{Budget: b.ID}, s) {
			spending.Budgets = append(spending.Budgets, row)
			if b.Parent == nil {
				spending.SpentMicros += row.GetSpentMicros()
			}
		}
	}
	return spending
}

// Corrections returns the credits that have been issued for a closed invoice.
func (v *Billing) Corrections(number invoice.Number) []invoice.Credit {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var corrections []invoice.Credit
	for _, e := range cmp.Or(v.books.Closed(number), &books.Closed{}).Credits {
		if e.Credit.Corrects != 0 { // the others are on the invoice itself
			corrections = append(corrections, e.Credit)
		}
	}
	return corrections
}
