package policy

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Lineup hands out waiting jobs in a policy's order. Each user has a line for each class, in
// which their priorities count. Only the fronts of the lines meet, so a priority gains its user
// nothing over anyone else.
type Lineup struct {
	fronts  fronts
	lines   map[lineKey]*line
	changes int // of standings, since the lines were ordered
}

type lineKey struct {
	account *cluster.Account
	class   work.Class
	debug   bool
}

type line struct {
	jobs  []Waiting // the front is last
	index int       // in fronts, while it has jobs
}

// NewLineup returns an empty lineup.
func NewLineup(p *Policy) *Lineup {
	return &Lineup{fronts: fronts{policy: p}, lines: map[lineKey]*line{}}
}

// Add puts a job in its line.
func (l *Lineup) Add(j Waiting) {
	key := lineKey{j.Account(), j.Class, j.AsDebug}
	own := l.lines[key]
	if own == nil {
		own = &line{}
		l.lines[key] = own
	}
	at, _ := slices.BinarySearchFunc(own.jobs, j, func(a, b Waiting) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.tier(), a.tier()), l.fronts.policy.Order(b, a))
	})
	own.jobs = slices.Insert(own.jobs, at, j)
	if len(own.jobs) == 1 {
		heap.Push(&l.fronts, own)
	} else if at == len(own.jobs)-1 {
		heap.Fix(&l.fronts, own.index)
	}
}

// Next takes out the job whose turn it is.
func (l *Lineup) Next() (Waiting, bool) {
	if l.fronts.Len() == 0 {
		return Waiting{}, false
	}
	first := l.fronts.lines[0]
	j := first.front()
	if len(first.jobs) == 1 {
		heap.Pop(&l.fronts)
		first.jobs = first.jobs[:0]
	} else {
		first.jobs = first.jobs[:len(first.jobs)-1]
		heap.Fix(&l.fronts, 0)
	}
	return j, true
}

// linesPerChange bounds what a change of standings costs. More lines are ordered only every few changes.
const linesPerChange = 1000

// Reorder must follow a change of standings.
func (l *Lineup) Reorder() {
	l.changes++
	if l.changes*linesPerChange >= l.fronts.Len() {
		heap.Init(&l.fronts)
		l.changes = 0
	}
}

func (l *line) front() Waiting { return l.jobs[len(l.jobs)-1] }

// fronts is a heap of the lines that have jobs.
type fronts struct {
	policy *Policy
	lines  []*line
}

func (f *fronts) Len() int { return len(f.lines) }
func (f *fronts) Less(i, j int) bool {
	return f.policy.Compare(f.lines[i].front(), f.lines[j].front()) < 0
}

func (f *fronts) Swap(i, j int) {
	f.lines[i], f.lines[j] = f.lines[j], f.lines[i]
	f.lines[i].index, f.lines[j].index = i, j
}

func (f *fronts) Push(added any) {
	l, _ := added.(*line)
	l.index, f.lines = len(f.lines), append(f.lines, l)
}

func (f *fronts) Pop() any {
	last := f.lines[len(f.lines)-1]
	f.lines = f.lines[:len(f.lines)-1]
	return last
}
