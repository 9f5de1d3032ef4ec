package view

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Access says what a caller may see and do, by the members and managers that the config lists.
type Access struct {
	*Cursor
	state *cluster.State
}

// Right returns what a caller may do with an owner's work.
func (v *Access) Right(c authz.Caller, o authz.Owner) authz.Right {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.RightTo(o, v.state)
}

// Sees reports whether a caller may see an owner's work.
func (v *Access) Sees(c authz.Caller, o authz.Owner) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.Sees(o, v.state)
}

// Manages reports whether a caller is an admin, or manages a budget.
func (v *Access) Manages(c authz.Caller, budget work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.Role == event.RoleAdmin || c.Manages(v.state.Budgets.ByID(budget), v.state)
}

// InOrganization reports whether a caller may see the work of any budget of an organization.
func (v *Access) InOrganization(c authz.Caller, organization work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.In(v.state.Budgets.ByID(organization), v.state)
}

// ReadsInvoicesOf reports whether a caller may read those of an organization.
func (v *Access) ReadsInvoicesOf(c authz.Caller, organization work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.ReadsInvoicesOf(organization, v.state)
}

// BudgetsSeenBy returns those all of whose work a caller may see.
func (v *Access) BudgetsSeenBy(c authz.Caller) (seen []work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, b := range v.state.Config.Budgets {
		if c.Sees(authz.Owner{Budget: b.ID}, v.state) {
			seen = append(seen, b.ID)
		}
	}
	return seen
}

// ListedAsManager reports whether the config makes a user a manager of a budget, whatever their token.
func (v *Access) ListedAsManager(user string, budget work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return membership.Manages(v.state.Directory.Person(user), v.state.Budgets.ByID(budget))
}

// ListedAsAnyManager reports whether any budget has a user among its managers.
func (v *Access) ListedAsAnyManager(user string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	lists := func(b config.Budget) bool { return v.state.Directory.Person(user).In(b.Managers) }
	return slices.ContainsFunc(v.state.Config.Budgets, lists)
}
