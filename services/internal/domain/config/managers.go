package config

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// CheckManager refuses the first change that a user may not make as a manager. A manager may change
// what lies strictly under their budget, and its own members. Only the config in force says who
// manages what, and budgets are known by id, so no rename or move reaches beyond that.
func (d Diff) CheckManager(manager Person) error {
	user := manager.Name
	managed := map[work.BudgetID]bool{}
	for _, b := range d.Before.Budgets {
		if manager.In(b.Managers) {
			managed[b.ID] = true
		}
	}
	before, after := d.Before.Budgets.domains(managed), d.After.Budgets.domains(managed)
	for _, change := range d.Changes {
		from, existed := before[change.budget]
		to, stays := after[change.budget]
		switch {
		case change.key == membersKey && managed[change.budget]:
		case max(from, to) != 0 && (from == to || !existed || !stays):
		case len(managed) == 0:
			return refusal.Denied.Errorf("%s manages no budget, and so may not %s", user, change.line())
		default:
			return refusal.Denied.Errorf(
				"%s may not %s; a manager may change only what lies under their budget, and its members, so start from what ebb config prints", user, change.line())
		}
	}
	return nil
}

// domains returns for each budget the highest of its ancestors that is managed, or 0.
func (tree Budgets) domains(managed map[work.BudgetID]bool) map[work.BudgetID]work.BudgetID {
	domains := make(map[work.BudgetID]work.BudgetID, len(tree))
	for _, b := range tree {
		domains[b.ID] = domains[b.Parent]
		if domains[b.ID] == 0 && managed[b.Parent] {
			domains[b.ID] = b.Parent
		}
	}
	return domains
}
