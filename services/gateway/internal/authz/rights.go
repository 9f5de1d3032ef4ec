// Package authz decides what a caller may do: which methods each role may call, and whose jobs, invoices and
// tokens the caller may see or change.
package authz

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Caller is whom a token speaks for.
type Caller struct {
	Name string // of a user, a node or a bridge
	Role event.Role
}

// An Owner is whose a piece of work is.
type Owner struct {
	Budget work.BudgetID
	User   string
}

// A Right is what a caller may do with some work. Each includes those before it.
type Right uint8

// The rights.
const (
	None Right = iota
	See
	Cancel
)

// SeesAll reports whether no work is hidden from the caller.
func (c Caller) SeesAll() bool { return c.Role == event.RoleAdmin || c.Role == event.RoleAuditor }

// inTeams reports whether the budgets that list the caller's name count for this token.
func (c Caller) inTeams() bool { return c.Role == event.RoleMember || c.Role == event.RoleManager }

// Manages needs both the token's role and the config's word, so that a manager can carry a weaker
// token for everyday work. The budget may be nil.
func (c Caller) Manages(b *cluster.Budget, s *cluster.State) bool {
	return c.Role == event.RoleManager && membership.Manages(s.Directory.Person(c.Name), b)
}

// In reports whether the caller may see the work of a budget, or of any under it. The budget may be nil.
func (c Caller) In(b *cluster.Budget, s *cluster.State) bool {
	if c.SeesAll() || b == nil || !c.inTeams() {
		return c.SeesAll()
	}
	return membership.Belongs(s.Directory.Person(c.Name), b) ||
		slices.ContainsFunc(b.Children, func(child *cluster.Budget) bool { return c.In(child, s) })
}

// Sees reports whether the caller may see an owner's work. Of any other job, a caller is told only the id.
func (c Caller) Sees(o Owner, s *cluster.State) bool { return c.RightTo(o, s) >= See }

// RightTo goes by the tree as it is now. That a budget is open to all shows nobody the others' work.
func (c Caller) RightTo(o Owner, s *cluster.State) Right {
	switch b := s.Budgets.ByID(o.Budget); {
	case c.Role == event.RoleAdmin:
		return Cancel
	case c.SeesAll():
		return See
	case !c.inTeams():
		return None
	case c.Name == o.User, c.Manages(b, s):
		return Cancel
	case membership.Belongs(s.Directory.Person(c.Name), b):
		return See
	}
	return None
}
