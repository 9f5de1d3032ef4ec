// Package membership determines a user's rights from a budget's lists of members and managers. Both lists also apply to
// every budget below that budget.
package membership

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

// Manages reports whether the user is a manager of the budget or of an ancestor.
func Manages(user config.Person, b *cluster.Budget) bool {
	return inLineage(b, func(at *cluster.Budget) bool { return user.In(at.Managers) })
}

// Belongs reports whether the user is a member or a manager of the budget or of an ancestor.
func Belongs(user config.Person, b *cluster.Budget) bool {
	return inLineage(b, func(at *cluster.Budget) bool { return user.In(at.Members) || user.In(at.Managers) })
}

// MaySubmit reports whether the user may charge the budget. Once it or an ancestor lists members, it
// is open only to those who belong. Otherwise it is open to whoever may charge a budget under it, so
// that a parent is no way round its children's lists, and to everyone if it has no children.
func MaySubmit(user config.Person, b *cluster.Budget) bool {
	if Belongs(user, b) {
		return true
	}
	if inLineage(b, func(at *cluster.Budget) bool { return len(at.Members) > 0 }) {
		return false
	}
	return len(b.Children) == 0 ||
		slices.ContainsFunc(b.Children, func(child *cluster.Budget) bool { return MaySubmit(user, child) })
}

// Home returns the budget that lists the user as a member, or nil unless exactly one does.
func Home(user config.Person, s *cluster.State) (home *cluster.Budget) {
	for i := range s.Config.Budgets {
		if b := &s.Config.Budgets[i]; user.In(b.Members) {
			if home != nil {
				return nil
			}
			home = s.Budgets.ByID(b.ID)
		}
	}
	return home
}

func inLineage(b *cluster.Budget, holds func(*cluster.Budget) bool) bool {
	for at := range b.Lineage() {
		if holds(at) {
			return true
		}
	}
	return false
}
