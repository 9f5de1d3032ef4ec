package metrics

import (
	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A ladder holds something for each size of job, and a mark that tells those that fit from those
// that do not. Moving the mark costs only the rungs that it passes.
type ladder[T any] struct {
	btree.Map[unit.GPUs, T]
	mark unit.GPUs
}

func (l *ladder[T]) fits(size unit.GPUs) bool { return size <= l.mark }

// move sets the mark, and then shows each rung that has come to fit, or ceased to.
func (l *ladder[T]) move(to unit.GPUs, passed func(size unit.GPUs, rung T)) {
	low, high := min(l.mark, to), max(l.mark, to)
	l.mark = to
	if low == high {
		return
	}
	l.Ascend(low+1, func(size unit.GPUs, rung T) bool {
		if size <= high {
			passed(size, rung)
		}
		return size < high
	})
}
