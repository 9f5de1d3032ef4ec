package view

import (
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Config has the config in force, and what must be remembered of earlier ones.
type Config struct {
	*Cursor
	state     *cluster.State
	paths     budgetPaths
	revisions map[uint64]uint64 // the position in the log of each
}

// budgetPaths has the last path of every budget that has ever existed.
type budgetPaths map[work.BudgetID]string

func (v *Config) apply(e event.Event) {
	if applied, ok := e.(event.ConfigApplied); ok {
		v.revisions[applied.Revision] = v.position + 1
		for _, b := range applied.Config.Budgets {
			v.paths[b.ID] = b.Path
		}
	}
}

// Config returns the config in force, and its revision.
func (v *Config) Config() (config.Config, uint64) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.state.Config, v.state.Revision
}

// ConfigSeenBy returns the config in force without other users' accounts and addresses, and without the people
// and the spending limits of budgets whose work a caller may not see.
func (v *Config) ConfigSeenBy(c authz.Caller) (config.Config, uint64) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	seen := v.state.Config
	seen.Users = slices.DeleteFunc(slices.Clone(seen.Users), func(u config.User) bool { return u.Name != c.Name })
	seen.Notifications.AllowedAddresses = slices.DeleteFunc(slices.Clone(seen.Notifications.AllowedAddresses), config.IsAddress)
	seen.Budgets = slices.Clone(seen.Budgets)
	for i := range seen.Budgets {
		if b := &seen.Budgets[i]; c.RightTo(authz.Owner{Budget: b.ID}, v.state) == authz.None {
			b.Members, b.Managers, b.SpendingLimit = nil, nil, config.NoSpendingLimit
		}
	}
	return seen, v.state.Revision
}

// PositionOfRevision returns where in the log a revision of the config was applied, or 0.
func (v *Config) PositionOfRevision(revision uint64) uint64 {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.revisions[revision]
}

// BudgetPath returns the last path that a budget had.
func (v *Config) BudgetPath(id work.BudgetID) string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.paths[id]
}

// BudgetAt returns the newest budget whose last path was that, or 0.
func (v *Config) BudgetAt(path string) (found work.BudgetID) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if b := v.state.Budgets.ByPath(path); b != nil {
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
func (v *Config) Under(id, ancestor work.BudgetID) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return strings.HasPrefix(v.paths[id]+"/", v.paths[ancestor]+"/")
}

// BudgetsUnder returns the budgets whose last path is a given one, or lies under it.
func (v *Config) BudgetsUnder(top string) (under []work.BudgetID) {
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
