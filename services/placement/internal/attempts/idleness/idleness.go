// Package idleness removes the protection from budgeted attempts and workspaces that leave their GPUs idle. It warns
// them first.
//
// Each step is taken only in response to a fresh report from the node, so an attempt cannot lose its protection while
// its node or the placement service is unreachable.
package idleness

import (
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/commit"
)

// warningPart is the part of jobs.max_idle that lies between the warning and the loss of protection.
const warningPart = 3

// A Watch knows which workers have been quiet for long enough to warn of. A new leader learns that again.
type Watch struct {
	*commit.Builder
	quiet map[work.JobID]map[int]bool // by rank
}

// New returns a watch that has had no report.
func New(b *commit.Builder) *Watch { return &Watch{Builder: b, quiet: map[work.JobID]map[int]bool{}} }

// Forget is for a job whose attempt has ended.
func (w *Watch) Forget(id work.JobID) { delete(w.quiet, id) }

// Heard takes in what a node says of its workers.
func (w *Watch) Heard(node work.NodeName, reports []work.WorkerReport) {
	for _, r := range reports {
		j := w.State.Job(r.Attempt.Job)
		if j == nil || (j.Class != work.Budgeted && j.Workspace == nil) || j.Attempt == nil {
			continue
		}
		a := j.Attempt
		if a.ID == r.Attempt && a.Started() && a.Stop == nil && r.Rank < len(a.Slots) && a.Slots[r.Rank].Node == node {
			w.hear(a, r)
		}
	}
}

func (w *Watch) hear(a *cluster.Attempt, r work.WorkerReport) {
	limit, id := w.State.Config.Jobs.MaxIdle, a.ID.Job
	grace := limit / warningPart
	// A worker that has exited uses no GPU, and one without readings may.
	if limit == 0 || (r.Exit == work.Alive && (r.Quiet == nil || *r.Quiet < limit-grace)) {
		delete(w.quiet[id], r.Rank)
		if a.Idleness != work.Busy {
			w.Emit(event.IdlenessChanged{Attempt: a.ID, Idleness: work.Busy})
		}
		return
	}
	if w.quiet[id] == nil {
		w.quiet[id] = map[int]bool{}
	}
	w.quiet[id][r.Rank] = true
	switch {
	case len(w.quiet[id]) < len(a.Slots) || r.Exit != work.Alive:
	case a.Idleness == work.Busy:
		w.Emit(event.IdlenessChanged{Attempt: a.ID, Idleness: work.IdleWarned, Deadline: w.Now.Add(grace)})
	case a.Idleness == work.IdleWarned && w.Reached(a.IdleDeadline):
		w.Emit(event.IdlenessChanged{Attempt: a.ID, Idleness: work.IdleUnprotected, Deadline: w.Now})
	}
}
