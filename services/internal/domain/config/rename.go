package config

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// renamedBy returns the tree with the paths that the next one gives its budgets by formerly.
// A formerly that names no budget has been applied before, or is for another cluster.
func (tree Budgets) renamedBy(next Budgets) (Budgets, error) {
	exists, claimed := tree.Paths(), map[string]bool{}
	for _, b := range next {
		claimed[b.Formerly] = true
	}
	oldPath, newPath := map[string]string{}, map[string]string{}
	for _, b := range next {
		from := b.Path
		if parent, name := SplitPath(b.Path); oldPath[parent] != "" {
			from = oldPath[parent] + "/" + name
		}
		continues := exists[from] && !claimed[from]
		switch {
		case exists[b.Formerly] && continues:
			return nil, refusal.Unfit.Errorf(
				"budget %s was formerly %s, but %s exists too, and two budgets cannot be merged; drop the formerly, or remove %[3]s first", b.Path, b.Formerly, from)
		case exists[b.Formerly]:
			oldPath[b.Path], newPath[b.Formerly] = b.Formerly, b.Path
		case continues:
			oldPath[b.Path], newPath[from] = from, b.Path
		}
	}
	tree = slices.Clone(tree)
	for i, b := range tree {
		if path := newPath[b.Path]; path != "" {
			tree[i].Path = path
		}
	}
	return tree, nil
}

// IdleRenames describes each formerly of the next tree that leaves its budget with no history,
// which is right on a new cluster and otherwise a slip.
func (tree Budgets) IdleRenames(next Budgets) (warnings []string) {
	exists := tree.Paths()
	for _, b := range next {
		if b.Formerly != "" && !exists[b.Formerly] && !exists[b.Path] {
			warnings = append(warnings,
				fmt.Sprintf("budget %s was formerly %s, but there is no such budget to take the history of",
					b.Path, b.Formerly))
		}
	}
	return warnings
}
