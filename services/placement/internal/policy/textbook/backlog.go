package textbook

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An entry is a job with its place in a policy's order: by rank, and then by arrival.
type entry struct {
	*cluster.Job
	rank time.Duration
	line *line // nil for a running job
}

func (e entry) compare(other entry) int {
	if e.rank != other.rank {
		return cmp.Compare(e.rank, other.rank)
	}
	return cmp.Compare(e.ID, other.ID)
}

func before(a, b entry) bool { return a.compare(b) < 0 }

// A backlog is the waiting jobs, in a line for each shape. If a job does not fit, nor does the rest
// of its line, so a round costs little more with thousands waiting than with ten.
type backlog struct {
	lines   map[work.Shape]*line
	entries map[work.JobID]entry
}

type line struct {
	*btree.BTreeG[entry]
	shape work.Shape
}

func newBacklog() backlog {
	return backlog{lines: map[work.Shape]*line{}, entries: map[work.JobID]entry{}}
}

func (b backlog) add(j *cluster.Job, rank time.Duration) {
	shape := j.Shape
	shape.Protection = 0
	if b.lines[shape] == nil {
		b.lines[shape] = &line{btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}), shape}
	}
	e := entry{j, rank, b.lines[shape]}
	e.line.Set(e)
	b.entries[j.ID] = e
}

func (b backlog) remove(id work.JobID) {
	e, ok := b.entries[id]
	if !ok {
		return
	}
	delete(b.entries, id)
	e.line.Delete(e)
	if e.line.Len() == 0 {
		delete(b.lines, e.line.shape)
	}
}

// A walk goes through a backlog in order. Each job that it hands out is the last of its line,
// unless it is told to follow that line.
type walk struct {
	fronts []entry // the next is last
}

func (b backlog) walk() *walk {
	w := &walk{fronts: make([]entry, 0, len(b.lines))}
	for _, line := range b.lines {
		front, _ := line.Min()
		w.fronts = append(w.fronts, front)
	}
	slices.SortFunc(w.fronts, lastFirst)
	return w
}

func lastFirst(a, b entry) int { return b.compare(a) }

func (w *walk) next() (e entry, ok bool) {
	if len(w.fronts) == 0 {
		return entry{}, false
	}
	e, w.fronts = w.fronts[len(w.fronts)-1], w.fronts[:len(w.fronts)-1]
	return e, true
}

func (w *walk) follow(e entry) { w.followTo(e, func(*cluster.Job) bool { return true }) }

// followTo goes on to the first job behind e in its line that is wanted.
func (w *walk) followTo(e entry, wanted func(*cluster.Job) bool) {
	e.line.Ascend(e, func(behind entry) bool {
		if behind.Job == e.Job || !wanted(behind.Job) {
			return true
		}
		at, _ := slices.BinarySearchFunc(w.fronts, behind, lastFirst)
		w.fronts = slices.Insert(w.fronts, at, behind)
		return false
	})
}
