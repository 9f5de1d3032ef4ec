package trace

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
)

func traits(r *table.Row, gpus int) work.Traits {
	t := work.Traits{
		Labels: set(r, "labels", work.ParseLabels), Rack: cell(r, "rack", work.ParseGroup),
		Domain: cell(r, "domain", work.ParseGroup),
	}
	if r.Text("nvlink_island") != "" {
		t.Islands = work.EvenIslands(gpus, r.Whole("nvlink_island", 0, 256))
	}
	return t
}

func constraints(r *table.Row) work.Constraints {
	return work.Constraints{
		Models: set(r, "gpu_model", work.ParseModels),
		Labels: set(r, "node_labels", work.ParseLabels),
		Within: cell(r, "within", work.ParseTopology),
		Prefer: cell(r, "prefer", work.ParseTopology),
	}
}

// cell reads one with a parser that says what it expected.
func cell[T any](r *table.Row, column string, parse func(string) (T, error)) T {
	parsed, err := parse(r.Text(column))
	if err != nil {
		r.Expect(false, column, strings.TrimPrefix(err.Error(), "expected "))
	}
	return parsed
}

// set reads a cell whose items are separated by commas, or by bars, which need no quotes.
func set[S ~string](r *table.Row, column string, parse func([]string) (S, error)) S {
	if r.Text(column) == "" {
		return ""
	}
	items := strings.Split(strings.ReplaceAll(r.Text(column), "|", ","), ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	parsed, err := parse(items)
	if err != nil {
		r.Fail(fmt.Errorf("%s %w", column, err))
	}
	return parsed
}
