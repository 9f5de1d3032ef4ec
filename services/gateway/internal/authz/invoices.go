package authz

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ReadsInvoicesOf reports whether the caller may read an organization's invoices, and the charges
// behind them. To manage a budget further down is not enough.
func (c Caller) ReadsInvoicesOf(organization work.BudgetID, s *cluster.State) bool {
	return c.SeesAllUsage() || c.Manages(s.Budgets.ByID(organization), s)
}

// SeesAllUsage reports whether no GPU time or money is hidden from the caller, though jobs may be.
func (c Caller) SeesAllUsage() bool { return c.SeesAll() || c.Role == event.RoleBilling }

// SeesUsageOf reports whether the caller may see what an owner has used and spent.
func (c Caller) SeesUsageOf(o Owner, s *cluster.State) bool {
	return c.SeesAllUsage() || c.Sees(o, s)
}
