package cluster

import (
	"fmt"
	"iter"

	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

// A Budget is a node of the budget tree with what is charged to it now.
type Budget struct {
	config.Budget
	// Jobs counts its own jobs that have not ended.
	Jobs int
	// HP is what the hp jobs of this budget and those under it hold, or have a hold on.
	HP unit.GPUs

	parent *Budget
}

// Budget returns a budget of the config in force, or nil.
func (s *State) Budget(id work.BudgetID) *Budget { return s.budgets[id] }

// BudgetAt returns the budget with a path, or nil.
func (s *State) BudgetAt(path string) *Budget { return s.budgetPath[path] }

// Lineage yields the budget and then each of its ancestors.
func (b *Budget) Lineage() iter.Seq[*Budget] {
	return func(yield func(*Budget) bool) {
		for at := b; at != nil; at = at.parent {
			if !yield(at) {
				return
			}
		}
	}
}

// Organization returns the top-level budget that this one is under, or is.
func (b *Budget) Organization() work.BudgetID {
	for b.parent != nil {
		b = b.parent
	}
	return b.ID
}

// Limiting returns the nearest budget, from this one up, whose hp_limit has no room for more GPUs.
func (b *Budget) Limiting(more unit.GPUs) *Budget {
	for at := range b.Lineage() {
		if more > at.HPLimit-at.HP {
			return at
		}
	}
	return nil
}

func (s *State) replaceBudgets(tree config.Budgets) error {
	before := s.budgets
	s.budgets = make(map[work.BudgetID]*Budget, len(tree))
	s.budgetPath = make(map[string]*Budget, len(tree))
	for _, entry := range tree {
		b := before[entry.ID]
		if b == nil {
			b = &Budget{}
		}
		b.Budget, b.parent = entry, s.budgets[entry.Parent]
		s.budgets[b.ID], s.budgetPath[b.Path] = b, b
		s.LastBudget = max(s.LastBudget, b.ID)
	}
	for id, b := range before {
		if b.Jobs > 0 && s.budgets[id] == nil {
			return fmt.Errorf("budget %s is removed while it has jobs", b.Path)
		}
	}
	return nil
}
