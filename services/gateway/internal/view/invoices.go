package view

import (
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Listing names an invoice.
type Listing struct {
	invoice.Key
	Number invoice.Number // 0 for a draft
	// Place is its number, or for a draft its place in line after the last that is closed.
	Place int
}

// Invoices lists those that a caller may read, by place. An empty organization or month selects all.
func (v *View) Invoices(c authz.Caller, organization string, month rating.Month) (listed []Listing) {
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
func (v *View) ClosedInvoice(number invoice.Number) (Listing, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if closed := v.books.Closed(number); closed != nil {
		return Listing{closed.Key, number, int(number)}, true
	}
	return Listing{}, false
}

// Draft returns an invoice that has been listed, as it stands. If it has been closed since, it has
// only its number.
func (v *View) Draft(key invoice.Key) invoice.Invoice {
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

// ReadsInvoicesOf reports whether a caller may read those of an organization.
func (v *View) ReadsInvoicesOf(c authz.Caller, organization work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.ReadsInvoicesOf(organization, v.state)
}

// OrganizationsNamed returns the one in force with a name, any that had it when they were removed,
// and one that was invoiced before it was moved there from the top level.
func (v *View) OrganizationsNamed(name string) (named []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for id, path := range v.paths {
		if path == name && (v.books.OrganizationOf(id) == id || v.books.Invoiced(id)) {
			named = append(named, id)
		}
	}
	return named
}

// BudgetsUnder returns the budgets whose last path is a given one, or lies under it.
func (v *View) BudgetsUnder(top string) (under []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for id, path := range v.paths {
		if path == top || strings.HasPrefix(path, top+"/") {
			under = append(under, id)
		}
	}
	slices.Sort(under)
	return under
}
