package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

// Limits on the budgets that jobs name, which are those of cluster.yaml.
const (
	MaxBudgets   = 10_000
	maxPathBytes = 255
)

// budgetPath reads an organization, or a path under one.
func budgetPath(r *table.Row, column string) string {
	path := r.Name(column)
	badName := func(name string) bool { return name == "" || name != strings.TrimSpace(name) }
	r.Expect(!slices.ContainsFunc(strings.Split(path, "/"), badName), column, "a name, or a path such as vision/robots")
	if len(path) > maxPathBytes {
		r.Expect(false, column, fmt.Sprintf("at most %d bytes", maxPathBytes))
	}
	return path
}

// Budgets completes a tree with the budgets that jobs name, and their ancestors. Those that it adds
// have one share and no limits.
func (t *Trace) Budgets(configured config.Budgets) config.Budgets {
	tree, present, named := slices.Clone(configured), map[string]bool{}, map[string]bool{}
	for _, b := range tree {
		present[b.Path] = true
	}
	for _, j := range t.Jobs {
		for end := range len(j.Budget) + 1 {
			if end < len(j.Budget) && j.Budget[end] != '/' {
				continue
			}
			path := j.Budget[:end]
			named[path] = true
			if !present[path] {
				tree, present[path] = append(tree, config.OpenBudget(path)), true
			}
		}
	}
	// The budget of a cluster that was given none is no team, and must not thin the others' shares.
	if len(configured) == 1 && configured[0].Path == config.DefaultBudget && !named[config.DefaultBudget] {
		tree[0].Share = 0
	}
	return tree
}

// Organization returns the top of the job's budget path.
func (j *Job) Organization() string {
	organization, _, _ := strings.Cut(j.Budget, "/")
	return organization
}
