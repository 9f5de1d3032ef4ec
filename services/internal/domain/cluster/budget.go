package cluster

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/meter"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Budget is a node of the budget tree with what is charged to it now.
type Budget struct {
	config.Budget
	Parent   *Budget // nil for an organization
	Children []*Budget
	// Jobs counts its own jobs that have not ended.
	Jobs int
	// Waiting counts those that have no attempt, of this budget and all under it.
	Waiting int
	// InUse is what the jobs of this budget and those under it hold, or have a hold on.
	// HP is the part of that which is hp.
	InUse, HP unit.GPUs
	// Debug is what an organization's jobs hold that went first as debug jobs.
	Debug meter.Meter

	accounts []*Account // of its own users, in all pools
	monthlySpending
	ownLimitedQueues
}

// Budget returns a budget of the config in force, or nil.
func (s *State) Budget(id work.BudgetID) *Budget { return s.budgets[id] }

// BudgetAt returns the budget with a path, or nil.
func (s *State) BudgetAt(path string) *Budget { return s.budgetPath[path] }

// Organizations returns the top-level budgets.
func (s *State) Organizations() []*Budget { return s.organizations }

// Accounts returns those of the budget's own users, in all pools.
func (b *Budget) Accounts() []*Account { return b.accounts }

// Lineage yields the budget and then each of its ancestors.
func (b *Budget) Lineage() iter.Seq[*Budget] {
	return func(yield func(*Budget) bool) {
		for at := b; at != nil; at = at.Parent {
			if !yield(at) {
				return
			}
		}
	}
}

// Under reports whether the budget is that one, or below it.
func (b *Budget) Under(ancestor *Budget) bool {
	for at := range b.Lineage() {
		if at == ancestor {
			return true
		}
	}
	return false
}

// Root returns the top-level budget that this one is under, or is.
func (b *Budget) Root() *Budget {
	for b.Parent != nil {
		b = b.Parent
	}
	return b
}

// Organization returns the id of the root.
func (b *Budget) Organization() work.BudgetID { return b.Root().ID }

// Spare returns how many more GPUs the budget's own limits let jobs of a class hold.
func (b *Budget) Spare(class work.Class) unit.GPUs {
	if class == work.HP {
		return min(b.HPLimit-b.HP, b.GPULimit-b.InUse)
	}
	return b.GPULimit - b.InUse
}

// Limiting returns the nearest budget, from this one up, whose limits have no room for a job.
func (b *Budget) Limiting(shape work.Shape) *Budget {
	for at := range b.Lineage() {
		if shape.GPUs() > max(0, at.Spare(shape.Class)) {
			return at
		}
	}
	return nil
}

func (b *Budget) limited(class work.Class) bool {
	for at := range b.Lineage() {
		if at.GPULimit != config.Unlimited || at.SpendingLimit != config.NoSpendingLimit ||
			(class == work.HP && at.HPLimit != config.Unlimited) {
			return true
		}
	}
	return false
}

// rearrange adopts a tree. Where a budget moves, what its jobs hold must move between the totals.
func (s *State) rearrange(at time.Time, tree config.Budgets) error {
	moved := slices.ContainsFunc(tree, func(b config.Budget) bool {
		return s.budgets[b.ID] != nil && s.budgets[b.ID].Budget.Parent != b.Parent
	})
	tallyAll := func(sign unit.GPUs) {
		if moved {
			for _, j := range s.jobs {
				j.tally(at, sign)
			}
		}
	}
	tallyAll(-1)
	defer tallyAll(+1)
	if err := s.replaceBudgets(tree); err != nil {
		return err
	}
	for _, pool := range s.pools {
		pool.bequeathAccounts()
	}
	return nil
}

func (s *State) replaceBudgets(tree config.Budgets) error {
	before := s.budgets
	for path, b := range s.budgetPath {
		s.formerPaths[path] = b.ID
	}
	s.budgets = make(map[work.BudgetID]*Budget, len(tree))
	s.budgetPath, s.organizations = make(map[string]*Budget, len(tree)), nil
	for _, entry := range tree {
		b := cmp.Or(before[entry.ID], s.retired[entry.ID], &Budget{})
		delete(s.retired, entry.ID)
		delete(s.formerPaths, entry.Path)
		b.Budget, b.Parent, b.Children = entry, s.budgets[entry.Parent], nil
		if b.Parent == nil {
			s.organizations = append(s.organizations, b)
		} else {
			b.Parent.Children = append(b.Parent.Children, b)
		}
		s.budgets[b.ID], s.budgetPath[b.Path] = b, b
		s.LastBudget = max(s.LastBudget, b.ID)
	}
	for id, b := range before {
		switch {
		case s.budgets[id] != nil:
		case b.Jobs > 0:
			return fmt.Errorf("budget %s is removed while it has jobs", b.Path)
		default:
			s.retired[id] = b
		}
	}
	return nil
}

// heir returns the budget that a budget's history counts for: itself, or if it has been removed,
// its nearest ancestor that is left. It is nil if there is none.
func (s *State) heir(b *Budget) *Budget {
	for at := range b.Lineage() {
		if s.budgets[at.ID] != nil {
			return at
		}
	}
	return nil
}

// BudgetHistory returns what is needed to give the budgets of a new config their ids.
func (s *State) BudgetHistory() config.BudgetHistory {
	return config.BudgetHistory{Highest: s.LastBudget, FormerPaths: s.formerPaths}
}
