package joblog

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// usualNode is the GPUs of a node, unless the file shows a larger one.
const usualNode = 8

// NodeSize returns the GPUs that a node must have had. Philly and SWF give only a job's total.
func (l *Log) NodeSize() int {
	size := usualNode
	for _, j := range l.Jobs {
		if l.Format == Native || l.Format == Openb || j.Workers > 1 {
			size = max(size, j.GPUs.Devices())
		}
	}
	return min(size, trace.MaxDevices)
}

// Peak returns the most GPUs that were in use at once. If the file has no start times, Peak assumes that no job
// waited.
func (l *Log) Peak() (peak unit.GPUs) {
	type step struct {
		at   time.Duration
		gpus unit.GPUs
	}
	steps := make([]step, 0, 2*len(l.Jobs))
	for _, j := range l.Jobs {
		steps = append(steps, step{j.Submit + j.Waited, j.TotalGPUs()}, step{
			j.Submit + j.Waited + j.Duration, -j.TotalGPUs(),
		})
		peak = max(peak, j.TotalGPUs())
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.gpus, b.gpus)) })
	var level unit.GPUs
	for _, s := range steps {
		level += s.gpus
		peak = max(peak, level)
	}
	return peak
}

// Split cuts each worker that is larger than any node for its job into the fewest equal ones that
// fit. The native layout states its workers, so those stay.
func (l *Log) Split(largestNode func(work.Models) int) {
	split := 0
	for i := range l.Jobs {
		j := &l.Jobs[i]
		devices, size := j.GPUs.Devices(), largestNode(j.Models)
		if l.Format == Native || size == 0 || devices <= size {
			continue
		}
		for devices%size != 0 {
			size--
		}
		parts := devices / size
		j.Workers, j.GPUs, j.CPUs = j.Workers*parts, j.GPUs/unit.GPUs(parts), j.CPUs/unit.CPUs(parts)
		split++
	}
	if split > 0 {
		l.Notef("Split %s into equal workers that fit a node.", Plural(split, "job"))
	}
}

// PoolFor returns the one pool that another scheduler's name for a model stands for: that of the
// same name, or else that which has it as a word, as A100-SXM4-80GB has a100.
func PoolFor(model string, pools []work.Pool) (work.Pool, bool) {
	words := func(name string) string {
		apart := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(name), apart), " ") + " "
	}
	var found []work.Pool
	for _, pool := range pools {
		if words(string(pool)) == words(model) {
			return pool, true
		} else if strings.Contains(words(string(pool)), words(model)) {
			found = append(found, pool)
		}
	}
	if len(found) != 1 {
		return "", false
	}
	return found[0], true
}

// Adopt gives each job the budget that has its account's name. Where that allows no hp work, the
// job is budgeted. The native layout states its paths and classes, so those stay.
func (l *Log) Adopt(tree config.Budgets) {
	byName, budgeted := tree.ByName(), 0
	for i := range l.Jobs {
		j := &l.Jobs[i]
		if b := byName[j.Budget]; b != nil && l.Format != Native {
			j.Budget = b.Path
			if j.Class == work.HP && b.HPLimit == 0 {
				j.Class = work.Budgeted
				budgeted++
			}
		}
	}
	if budgeted > 0 {
		l.Notef("The class is budgeted for %s whose budget has no hp_limit.", Plural(budgeted, "job"))
	}
}

// Protect gives each budgeted job of another scheduler its time limit as its minimum runtime, which placement caps.
func (l *Log) Protect() {
	for i := range l.Jobs {
		if j := &l.Jobs[i]; l.Format != Native && j.Class == work.Budgeted && j.Estimate > 0 {
			j.MinRuntime = new(j.Estimate)
		}
	}
}
