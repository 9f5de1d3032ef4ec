package view

import (
	"strings"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// BudgetAt returns the newest budget whose last path was that, or 0.
func (v *View) BudgetAt(path string) (found work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if b := v.state.BudgetAt(path); b != nil {
		return b.ID
	}
	for id, last := range v.paths {
		if last == path {
			found = max(found, id)
		}
	}
	return found
}

// Under reports whether a budget is another or lies below it, by the last paths that they had.
func (v *View) Under(id, ancestor work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return strings.HasPrefix(v.paths[id]+"/", v.paths[ancestor]+"/")
}

// InOrganization reports whether a caller may see the work of any budget of an organization.
func (v *View) InOrganization(c authz.Caller, organization work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return c.In(v.state.Budget(organization))
}
