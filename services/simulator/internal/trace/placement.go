package trace

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/work"
)

func (r *row) traits() work.Traits {
	return work.Traits{Labels: set(r, "labels", work.ParseLabels)}
}

func (r *row) constraints() work.Constraints {
	return work.Constraints{Models: set(r, "gpu_model", work.ParseModels), Labels: set(r, "node_labels", work.ParseLabels)}
}

// set reads a cell whose items are separated by commas, or by bars, which need no quotes.
func set[S ~string](r *row, column string, parse func([]string) (S, error)) S {
	if r.text(column) == "" {
		return ""
	}
	items := strings.Split(strings.ReplaceAll(r.text(column), "|", ","), ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	parsed, err := parse(items)
	if err != nil && r.problem == nil {
		r.problem = fmt.Errorf("%s %w", column, err)
	}
	return parsed
}
