package view

import (
	"maps"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Users returns, by name, those of the wanted whom the config names or who have a token in force.
func (v *View) Users(wanted func(name string) bool, now time.Time) []*ebbv1.User {
	v.mu.RLock()
	defer v.mu.RUnlock()
	users := map[string]*ebbv1.User{}
	note := func(name string, change func(*ebbv1.User)) {
		if !wanted(name) {
			return
		}
		if users[name] == nil {
			users[name] = &ebbv1.User{Name: name}
		}
		change(users[name])
	}
	for _, account := range v.state.Config.Users {
		note(account.Name, func(u *ebbv1.User) { u.UnixUser = account.UnixUser })
	}
	for _, b := range v.state.Config.Budgets {
		for _, name := range b.Members {
			note(name, func(u *ebbv1.User) { u.MemberOf = append(u.MemberOf, b.Path) })
		}
		for _, name := range b.Managers {
			note(name, func(u *ebbv1.User) { u.ManagerOf = append(u.ManagerOf, b.Path) })
		}
	}
	for grant := range v.grants.InForce(now) {
		if role := ebbv1.Role(grant.Role); grant.Role != event.RoleNode &&
			!slices.Contains(users[grant.Subject].GetRoles(), role) {
			note(grant.Subject, func(u *ebbv1.User) { u.Roles = append(u.Roles, role) })
		}
	}
	return codec.Each(slices.Sorted(maps.Keys(users)), func(name string) *ebbv1.User { return users[name] })
}

// ListedAsManager reports whether the config makes a user a manager of a budget, whatever their token.
func (v *View) ListedAsManager(user string, budget work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return membership.Manages(user, v.state.Budget(budget))
}

// ListedAsAnyManager reports whether any budget has a user among its managers.
func (v *View) ListedAsAnyManager(user string) bool {
	inForce, _ := v.Config()
	return slices.ContainsFunc(inForce.Budgets, func(b config.Budget) bool { return slices.Contains(b.Managers, user) })
}

// ConfigSeenBy returns the config in force without other users' accounts, and without the people
// and the spending limits of budgets whose work a caller may not see.
func (v *View) ConfigSeenBy(c authz.Caller) (config.Config, uint64) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	seen := v.state.Config
	seen.Users = slices.DeleteFunc(slices.Clone(seen.Users), func(u config.User) bool { return u.Name != c.Name })
	seen.Budgets = slices.Clone(seen.Budgets)
	for i := range seen.Budgets {
		if b := &seen.Budgets[i]; c.RightTo(authz.Owner{Budget: b.ID}, v.state) == authz.None {
			b.Members, b.Managers, b.SpendingLimit = nil, nil, config.NoSpendingLimit
		}
	}
	return seen, v.state.Revision
}
