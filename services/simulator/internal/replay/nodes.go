package replay

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// workers stands in for every agent. Workers start the moment that they are placed, and exit when
// their work is done or their notice is up.
type workers struct {
	launched []*gang // not yet reported as running
	byJob    map[work.JobID]*gang
	byExit   *btree.BTreeG[*gang]
}

type gang struct {
	id          work.AttemptID
	nodes       []work.NodeName
	start, exit time.Time
}

type observer interface {
	Observe(now time.Time, node work.NodeName, reports []work.WorkerReport)
}

func newWorkers() *workers {
	before := func(a, b *gang) bool { return cmp.Or(a.exit.Compare(b.exit), cmp.Compare(a.id.Job, b.id.Job)) < 0 }
	return &workers{byJob: map[work.JobID]*gang{}, byExit: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true})}
}

func (w *workers) launch(id work.AttemptID, nodes []work.NodeName, start, exit time.Time) {
	g := &gang{id, nodes, start, exit}
	w.launched, w.byJob[id.Job] = append(w.launched, g), g
	w.byExit.Set(g)
}

func (w *workers) kill(id work.AttemptID, at time.Time) {
	if g := w.byJob[id.Job]; g != nil && at.Before(g.exit) {
		w.byExit.Delete(g)
		g.exit = at
		w.byExit.Set(g)
	}
}

// due returns when there is next something to report, or the zero time.
func (w *workers) due() time.Time {
	if len(w.launched) > 0 {
		return w.launched[0].start
	}
	if first, ok := w.byExit.Min(); ok {
		return first.exit
	}
	return time.Time{}
}

func (w *workers) report(now time.Time, to observer) {
	for _, g := range w.launched {
		g.report(now, to, work.WorkerReport{StartedAt: g.start})
	}
	w.launched = w.launched[:0]
	for g, ok := w.byExit.Min(); ok && !g.exit.After(now); g, ok = w.byExit.Min() {
		w.byExit.Delete(g)
		delete(w.byJob, g.id.Job)
		g.report(now, to, work.WorkerReport{StartedAt: g.start, Exit: work.Exited, ExitedAt: g.exit})
	}
}

func (g *gang) report(now time.Time, to observer, r work.WorkerReport) {
	for rank, node := range g.nodes {
		r.WorkerID = work.WorkerID{Attempt: g.id, Rank: rank}
		to.Observe(now, node, []work.WorkerReport{r})
	}
}
