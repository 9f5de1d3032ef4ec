package scheduler

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Effort is counted in nodes searched, and not in time, so that a simulation decides as a cluster does.
// A slice takes a few milliseconds.
const (
	sliceEffort    = 16_000
	headEffort     = 16
	startEffort    = 500
	planningEffort = 3 // for each node
)

// A sweep is a full round, which tries the head of every queue. Behind a deep backlog it is done in slices. Between
// slices, placement answers commands, and quick rounds deal with what those change.
type sweep struct {
	pass
	heads   []*cluster.Job // that have yet to join the lineup
	reached work.Class     // of the last job that was tried
	effort  int            // allowed for each slice
}

// passed reports whether a quick round may try a job without going ahead of a class that still awaits its turn.
func (w *sweep) passed(j *cluster.Job) bool { return w == nil || j.Class <= w.reached }

// beginSweep first starts the jobs whose holds have cleared.
func (s *Scheduler) beginSweep() {
	s.clearCache()
	s.arrivals, s.patient, s.nextRound = nil, nil, time.Time{}
	s.renewBacklogIndex()
	s.tendClaims()
	next := &sweep{pass: s.newPass(), heads: make([]*cluster.Job, len(s.State.Queues.All())), effort: s.SliceEffort}
	switch {
	case !s.backlog.deep():
		next.effort = math.MaxInt
	case s.sweep != nil: // Changes may keep cutting sweeps short. The last queues must get their turn all the same.
		next.effort = 2 * min(s.sweep.effort, math.MaxInt/2)
	}
	for i, q := range s.State.Queues.All() {
		next.heads[i] = q.Head()
	}
	s.sweep = next
}

// continueSweep does one slice.
func (s *Scheduler) continueSweep() {
	w := s.sweep
	s.planner.Effort = 0
	for s.planner.Effort < w.effort && !s.CommitFull() {
		s.planner.Effort += headEffort
		if len(w.heads) > 0 {
			if !notHead(w.heads[0]) {
				s.lineUp(&w.pass, w.heads[0])
			}
			w.heads = w.heads[1:]
			continue
		}
		j, more := w.lineup.Next()
		if !more || w.stuck.closesAll(s.State.Pools()) {
			s.endSweep()
			return
		}
		w.reached = max(w.reached, j.Class)
		if !notHead(j.Job) && s.takeTurn(&w.pass, j) {
			s.planner.Effort += startEffort
		}
	}
	if !s.backlog.deep() { // the commit is full, and there are no quick rounds to keep the rest of the lineup right
		s.endSweep()
	}
}

func (s *Scheduler) endSweep() {
	s.limitWaits, s.sweep = s.sweep.stuck.limits, nil
	s.resizeGangs()
}
