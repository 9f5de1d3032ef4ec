package trace

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/work"
)

func (r *row) traits(gpus int) work.Traits {
	t := work.Traits{Labels: set(r, "labels", work.ParseLabels), Rack: cell(r, "rack", work.ParseGroup), Domain: cell(r, "domain", work.ParseGroup)}
	if r.text("nvlink_island") != "" {
		t.Islands = work.EvenIslands(gpus, r.whole("nvlink_island", 0, 256))
	}
	return t
}

func (r *row) constraints() work.Constraints {
	return work.Constraints{
		Models: set(r, "gpu_model", work.ParseModels),
		Labels: set(r, "node_labels", work.ParseLabels),
		Within: cell(r, "within", work.ParseTopology),
		Prefer: cell(r, "prefer", work.ParseTopology),
	}
}

// cell reads one with a parser that says what it expected.
func cell[T any](r *row, column string, parse func(string) (T, error)) T {
	parsed, err := parse(r.text(column))
	if err != nil {
		r.expect(false, column, strings.TrimPrefix(err.Error(), "expected "))
	}
	return parsed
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
